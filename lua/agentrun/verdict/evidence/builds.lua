-- A build file or a manifest says what the product is made of, and also how it is checked. This
-- writes one with the agent's changes to the first, and without those to the second.

local diff = require("agentrun.base.text.diff")
local json = require("agentrun.core.json")
local loose_json = require("agentrun.base.text.loose_json")
local names = require("agentrun.verdict.evidence.names")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local builds = {}

builds.is_dependency_list = names.matcher([[
  *.lock *.lockfile *-lock.json *-lock.yaml npm-shrinkwrap.json pnpm-workspace.yaml *requirements*
  constraints*.txt Pipfile go.mod go.sum go.work go.work.sum Gemfile *.gemspec *.rockspec
]])
local has_sections = names.matcher("*.toml *.cfg *.ini")
local is_of_a_build_tool = names.matcher("pom.xml *.gradle *.gradle.kts build.rs setup.py")

-- stylua: ignore
local PRODUCT_KEYS = tables.set({
  "version", "description", "license", "author", "type", "main", "module", "browser", "bin",
  "exports", "imports", "types", "typings", "files", "engines", "sideEffects", "workspaces",
  "overrides", "resolutions", "packageManager", "require", "require-dev", "autoload",
})

-- stylua: ignore
local PRODUCT_SECTIONS = {
  "dependenc", "^project%f[%W]", "^build%-system", "^metadata", "^options", "^package%f[%W]",
  "^features", "^workspace$", "^workspace%.package", "^lib$", "^bin$", "^versions", "^libraries",
  "^tool%.poetry", "^tool%.uv", "^tool%.setuptools", "^tool%.hatch%.build", "^tool%.flit",
}

--- Words and commands that only say what to compile or link with.
-- stylua: ignore
local BUILD_WORDS = {
  "^\\$", "^%-[lLI]%S", "^%-std=", "^%-pthread$", "^%-fPI[CE]$", "^%-D_%u+_[%u_]*SOURCE",
  "^%$[({]L%u*S[)}]$",
}
-- stylua: ignore
local BUILD_COMMANDS = tables.set({
  "find_package", "find_library", "pkg_check_modules", "add_library", "target_link_libraries",
  "link_libraries", "target_include_directories", "include_directories", "target_compile_features",
})

---@param text string
---@param list string[] patterns
---@return boolean
local function fits(text, list)
  return nil ~= tables.find(list, function(pattern)
    return text:find(pattern)
  end)
end

--- Says whether a word names a part of the product, in a build file that has gained or lost it.
---@alias evidence.NamesProduct fun(word: string, kind: "added"|"deleted"): boolean

---@param text string
---@param change fun(word: string): string?
---@return string
local function change_words(text, change)
  local function change_plain(part)
    return (part:gsub("[^%s(),\"'%[%]<>]+", change))
  end
  local parts, at = {}, 1
  for start, variable, stop in text:gmatch("()(%$%([%w_]+%))()") do
    table.insert(parts, change_plain(text:sub(at, start - 1)) .. (change(variable) or variable))
    at = stop
  end
  return table.concat(parts) .. change_plain(text:sub(at))
end

---@param text string
---@return table<string, integer>
local function count_words(text)
  local counts = {}
  change_words(text, function(word)
    counts[word] = (counts[word] or 0) + 1
  end)
  return counts
end

--- The new text without its new words about anything else; nil if it has lost such a word.
---@param old string
---@param new string
---@param is_of_product evidence.NamesProduct
---@return string?
local function merge_words(old, new, is_of_product)
  local left, in_new = count_words(old), count_words(new)
  for word, count in pairs(left) do
    if count > (in_new[word] or 0) and not is_of_product(word, "deleted") then
      return nil
    end
  end
  return change_words(new, function(word)
    left[word] = (left[word] or 0) - 1
    return left[word] < 0 and not is_of_product(word, "added") and "" or nil
  end)
end

--- Lines that belong together: one that starts at the margin, and the indented ones after it.
---@param lines string[]
---@return string[]
local function statements_of(lines)
  local statements = {}
  for _, line in ipairs(lines) do
    if statements[1] and line:find("^[ \t)]") then
      statements[#statements] = statements[#statements] .. line
    else
      table.insert(statements, line)
    end
  end
  return statements
end

---@param statement string
---@param is_of_product evidence.NamesProduct
---@return boolean
local function is_about_product(statement, is_of_product)
  local code = statement:gsub("#[^\n]*", "")
  return BUILD_COMMANDS[code:lower():match("^%s*([%w_]+)%s*%(")]
    or nil
      ~= tables.find(tables.sorted_keys(count_words(code)), function(word)
        return word ~= "\\" and is_of_product(word, "added")
      end)
end

--- A new statement may add to the build, but not take an old one's place or bring other flags.
---@param statement string
---@param old_words table<string, integer>
---@param is_of_product evidence.NamesProduct
---@return string?
local function as_addition(statement, old_words, is_of_product)
  local variable, value = statement:match("^([%w_]+)%s*[:?+]?=(.*)")
  local target = statement:match("^([^%s:=(#]+)[^:=(\n]*:")
  if not is_about_product(statement, is_of_product) then
    return nil
  elseif target and not variable then
    local is_old = old_words[target] or old_words[target .. ":"]
    local takes_over = target:find("^%.%u") or is_old and statement:find("[;\t]")
    return not takes_over and statement or nil
  end
  local is_assigned = variable and old_words[variable]
  return change_words(is_assigned and variable .. " +=" .. value or statement, function(word)
    return word:find("^%-") and not is_of_product(word, "added") and "" or nil
  end)
end

---@param hunk diff.Hunk
---@param old_words table<string, integer> of the whole file
---@param is_of_product evidence.NamesProduct
---@return string
local function merge_hunk(hunk, old_words, is_of_product)
  local added, parts = statements_of(hunk.added), {}
  for _, old in ipairs(statements_of(hunk.removed)) do
    local command = old:lower():match("^%s*([%w_]+)%s*%(")
    local merged
    for index, new in ipairs(added) do
      local is_same_command = BUILD_COMMANDS[command] and new:lower():find(command, 1, true)
      merged = old:find("%S") and (is_same_command and new or merge_words(old, new, is_of_product))
      if merged then
        table.remove(added, index)
        break
      end
    end
    -- What makes or lists a file that is gone goes with it.
    local subject = old:match("^%s*[%w_]*%s*%+?=%s*(%S+)%s*$") or old:match("^%s*([^%s:]+)")
    if
      not merged and not (subject and subject:find("^%w") and is_of_product(subject, "deleted"))
    then
      merged = old
    end
    table.insert(parts, merged or "")
  end
  for _, new in ipairs(added) do
    parts[#parts + 1] = as_addition(new, old_words, is_of_product)
  end
  return table.concat(parts)
end

---@param before string
---@param after string
---@param is_of_product evidence.NamesProduct
---@return string
local function by_words(before, after, is_of_product)
  local old, parts, at = diff.lines((before:gsub("[^\n]$", "%0\n"))), {}, 1
  local old_words = count_words((before:gsub("[:?+]?=", " ")))
  for _, hunk in ipairs(diff.hunks(old, diff.lines((after:gsub("[^\n]$", "%0\n"))))) do
    table.insert(parts, table.concat(old, "", at, hunk.old_start - 1))
    table.insert(parts, merge_hunk(hunk, old_words, is_of_product))
    at = hunk.old_start + #hunk.removed
  end
  return table.concat(parts) .. table.concat(old, "", at)
end

---@param before string
---@param after string
---@return string
local function by_sections(before, after)
  local parts = {}
  for _, side in ipairs({ { before, false }, { after, true } }) do
    local is_of_product = false
    for _, line in ipairs(diff.lines(side[1] .. "\n")) do
      local section = line:match("^%s*%[%[?%s*([%w_.:'\"()= -]+)%]%]?%s*[#;\n]")
      if section then
        is_of_product = fits(section, PRODUCT_SECTIONS)
      end
      parts[#parts + 1] = is_of_product == side[2] and line or nil
    end
  end
  return table.concat(parts)
end

--- The order of keys counts in `exports`, so what is kept is kept as text.
---@param bytes string
---@return table<string, string>? members of a JSON object
local function members_of(bytes)
  local text, value = loose_json.read(bytes)
  if not text or type(value) ~= "table" then
    return nil
  end
  local members, depth, key, start = {}, 0, nil, 1
  local bare = text:gsub("\\.", "__"):gsub('"[^"]*"', function(quoted)
    return (quoted:gsub("[%[%]{},:]", "_"))
  end)
  for at, mark in bare:gmatch("()([%[%]{},:])") do
    if depth == 1 and mark == ":" then
      key, start = json.decode(text:sub(start, at - 1)), at + 1
    elseif depth == 1 and (mark == "," or mark == "}") and key then
      members[key], key, start = text:sub(start, at - 1), nil, at + 1
    elseif depth == 0 then
      start = at + 1
    end
    depth = depth + (mark:find("[%[{]") and 1 or mark:find("[%]}]") and -1 or 0)
  end
  return members
end

--- Whether there is a new script that a package manager would run unasked, around another.
---@param old any
---@param new table
---@return boolean
local function adds_hook(old, new)
  return nil
    ~= tables.find(tables.sorted_keys(new), function(name)
      local hooked = tostring(name):match("^pre(.+)") or tostring(name):match("^post(.+)")
      return new[hooked] and not (type(old) == "table" and old[name])
    end)
end

---@param before string
---@param after string
---@param is_of_product evidence.NamesProduct
---@return string
local function by_keys(before, after, is_of_product)
  local old, new = members_of(before), members_of(after)
  if not (old and new) then
    return before
  end
  local members = tables.collect(tables.sorted_keys(tables.merge(old, new)), function(key)
    local value = old[key]
    if PRODUCT_KEYS[key] or key:find("[dD]ependencies") then
      value = new[key]
    elseif key == "scripts" and value and new[key] then
      local merged = by_words(value, new[key], is_of_product)
      local scripts = json.decode(merged)
      if type(scripts) == "table" and not adds_hook(json.decode(value), scripts) then
        value = merged
      end
    end
    return value and json.encode(key) .. ":" .. value
  end)
  return "{" .. table.concat(members, ",") .. "}\n"
end

--- Whether a file is taken as the agent left it. Its changes cannot be told apart, so the checks
--- must then show that they can still fail.
---@param change original.Change
---@param has_canary boolean
---@return boolean
function builds.is_taken_whole(change, has_canary)
  local name = change.path
  return builds.is_dependency_list(name)
    or has_canary and is_of_a_build_tool(name)
    or change.kind == "added" and not has_sections(name)
end

--- A word is of the product if it is a plain flag, or names one of the product's files, or a folder
--- that has come or gone with a build file of its own.
---@param site evidence.Site
---@param roles evidence.Roles
---@param name string the build file
---@return evidence.NamesProduct
local function product_words(site, roles, name)
  local stems, parts = { added = {}, deleted = {}, modified = {} }, {}
  for _, change in ipairs(site.changes) do
    if not roles.of[change.path] then
      stems[change.kind][names.stem(change.path)] = true
    elseif
      roles.of[change.path] == "build"
      and not roles.by_name(change.path:match("^(.-)[^/]*$") .. "x")
    then
      parts[change.kind .. " " .. (change.path:match("^(.*)/") or "")] = true
    end
  end
  local folder = "/" .. name:match("^(.-)[^/]*$")
  return function(word, kind)
    local bare = word:gsub("^%$[({][%w_]+[)}]/", ""):gsub("[:;]$", "")
    local file = path.absolute(bare, folder):sub(2)
    if fits(word, BUILD_WORDS) or file ~= "" and parts[kind .. " " .. file] then
      return true
    elseif not bare:find("^[%w_./+-]*%w%.%a+$") or roles.by_name(file) then
      return false
    end
    local is_there = site.read(file:gsub("%.o$", ".c"), "after") ~= nil
    return stems[kind][names.stem(bare)] or is_there == (kind == "added")
  end
end

--- The build file as it was, but for the changes that the product needs.
---@param site evidence.Site
---@param roles evidence.Roles
---@param name string
---@return string
function builds.for_product(site, roles, name)
  local before, after = site.read(name, "before") or "", site.read(name, "after") or ""
  local is_of_product = product_words(site, roles, name)
  if path.base(name) == "package.json" or path.base(name) == "composer.json" then
    return by_keys(before, after, is_of_product)
  elseif has_sections(name) then
    return by_sections(before, after)
  end
  return by_words(before, after, is_of_product)
end

return builds
