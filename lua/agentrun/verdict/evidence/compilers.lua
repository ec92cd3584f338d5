-- The settings of TypeScript, Babel and Vite say how the product is compiled, and can also choose
-- the tests or put other code in its place. This writes the old file with the agent's changes to
-- the first: only known keys, with values that run nothing, and names that no old file uses.

local encoding = require("agentrun.base.text.encoding")
local json = require("agentrun.core.json")
local literals = require("agentrun.verdict.evidence.literals")
local names = require("agentrun.verdict.evidence.names")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local compilers = {}

---@class compilers.Context
---@field is_used fun(pattern: string): boolean in any file of the old tree, or a hidden test
---@field plugins table<string, true> the names under which Vite's own plugins are imported

--- Gives a value's new text, or nothing if the old one stays.
---@alias compilers.Rule
---| fun(old: literal.Value?, new: literal.Value, context: compilers.Context): string?

-- stylua: ignore
local INERT_TOKENS = tables.set({
  "true", "false", "null", "(", ")", ",", ".", "JSON", "stringify", "path", "resolve", "join",
  "__dirname", "dirname", "process", "cwd", "new", "URL", "fileURLToPath", "meta", "url",
  "pathname",
})
local PATH_MODULES = tables.set({ "path", "node:path", "url", "node:url" })
local VITE_PLUGIN = "^@vitejs/plugin%-[%w-]+$"

--- These options name the code that a compiled file calls.
local names_a_runtime = names.matcher("pragma* importSource moduleName absoluteRuntime")

---@param text string
---@return string
local function escaped(text)
  return (text:gsub("%p", "%%%0"))
end

--- A value that is data, or works out a path. It is written anew, without its comments.
---@param value literal.Value
---@return string?
local function inert(value)
  local function is_inert(one)
    for index, token in ipairs(one.kind and {} or one.tokens) do
      local is_meta = token == "import" and one.tokens[index + 1] == "."
      if not (INERT_TOKENS[token] or is_meta or token:find("^%d+$") or literals.string(token)) then
        return false
      end
    end
    return not tables.find(one.items, function(item)
      local has_bad_key = one.kind == "object" and (not item.key or names_a_runtime(item.key))
      return has_bad_key or not is_inert(item)
    end)
  end
  return is_inert(value) and (table.concat(value.tokens, " "):gsub("(%d) %. (%d)", "%1.%2")) or nil
end

--- Any value that names none of the project's files.
---@type compilers.Rule
local function option(old, new)
  local text = inert(new)
  local is_local = text and (text:find("[\"'][./]") or text:find("..", 1, true) or text:find("%("))
  return not is_local and text ~= (old and inert(old)) and text or nil
end

--- An object whose members have rules. One that spreads another may have any key already.
---@param rule_of fun(key: string): compilers.Rule?
---@return compilers.Rule
local function object(rule_of)
  return function(old, new, context)
    if new.kind ~= "object" or old and old.kind ~= "object" then
      return nil
    end
    local members, places, is_open, has_changed = {}, {}, true, false
    local olds = old and old.items or {}
    for index, item in ipairs(olds) do
      members[index] = item.key and ("%q: %s"):format(item.key, item.text) or item.text
      places[item.key or index], is_open = index, is_open and item.key ~= nil
    end
    for _, item in ipairs(new.items) do
      local key, place = item.key, places[item.key]
      local rule = key and (place or is_open) and rule_of(key)
      local text = rule and rule(olds[place], item, context)
      if text then
        members[place or #members + 1], has_changed = ("%q: %s"):format(key, text), true
      end
    end
    return has_changed and "{ " .. table.concat(members, ", ") .. " }" or nil
  end
end

---@param rules table<string, compilers.Rule>
---@param options? string the other keys, which take any plain value
---@return compilers.Rule
local function keys(rules, options)
  for key in (options or ""):gmatch("%S+") do
    rules[key] = option
  end
  return object(function(key)
    return rules[key]
  end)
end

--- A list that may gain some plugins, or give them other options.
---@param name_of fun(item: literal.Value, context: compilers.Context): string? nil for any other
---@param write compilers.Rule
---@return compilers.Rule
local function plugins(name_of, write)
  return function(old, new, context)
    if new.kind ~= "array" or old and old.kind ~= "array" then
      return nil
    end
    local olds, elements, places, has_changed = old and old.items or {}, {}, {}, false
    for index, item in ipairs(olds) do
      elements[index], places[name_of(item, context) or index] = item.text, index
    end
    for _, item in ipairs(new.items) do
      local name = name_of(item, context)
      local text = name and write(olds[places[name]], item, context)
      if text then
        elements[places[name] or #elements + 1], has_changed = text, true
      end
    end
    return has_changed and "[" .. table.concat(elements, ", ") .. "]" or nil
  end
end

local babel_plugins = plugins(function(item)
  local name = literals.string((item.items[1] or item).text)
  return name and name:match("^@babel/[%w-]+$")
end, option)

local vite_plugins = plugins(function(item, context)
  return context.plugins[item.tokens[1]] and item.tokens[1] or nil
end, function(old, new)
  return not old and table.concat(new.tokens):match("^[%w_]+%(%)$") or nil
end)

--- An alias that no old file can meet leaves every old import as it was.
---@param key string
---@param context compilers.Context
---@return boolean
local function is_new_alias(key, context)
  local stem, has_star = key:match("^([%w@~#$][%w_./-]*)(%*?)$")
  if not stem or stem:find("^node") then
    return false
  end
  local start = "[\"'`]" .. escaped(stem)
  if has_star == "*" or stem:find("/$") then
    return not context.is_used(start)
  end
  return not context.is_used(start .. (stem:find("%w") and "[/\"'`?]" or "/"))
end

local aliases = object(function(key)
  return function(old, new, context)
    return not old and new.kind ~= "object" and is_new_alias(key, context) and inert(new) or nil
  end
end)

--- They take the place of any that are inherited. Without a `baseUrl`, they must start with a dot.
---@type compilers.Rule
local function typescript_paths(old, new, context)
  local text = (old or not context.is_used('"paths"%s*:')) and aliases(old, new, context)
  return text and (text:gsub('%[ "(%w)', '[ "./%1')) or nil
end

--- Vite takes a constant's string for code, so it must be JSON.
---@param value literal.Value
---@return boolean
local function is_constant(value)
  local code = literals.string(value.text) or value.text
  return value.text:find("^JSON%.stringify%b()$") ~= nil or not select(2, json.decode(code))
end

local constants = object(function(key)
  return function(old, new, context)
    local is_new = not old and key:find("^[%a_][%w_.]*[%w_]$") and is_constant(new)
    return is_new and not context.is_used(escaped(key:match("[^.]*$"))) and inert(new) or nil
  end
end)

local LANGUAGE_OPTIONS = [[
  target lib types module moduleResolution moduleDetection jsx experimentalDecorators
  emitDecoratorMetadata useDefineForClassFields esModuleInterop allowSyntheticDefaultImports
  resolveJsonModule allowImportingTsExtensions rewriteRelativeImportExtensions downlevelIteration
  verbatimModuleSyntax
]]

local COMPILERS = {
  {
    is_setting = names.matcher("tsconfig*.json"),
    rule = keys({ compilerOptions = keys({ paths = typescript_paths }, LANGUAGE_OPTIONS) }),
  },
  {
    is_setting = names.matcher("babel.config.* .babelrc*"),
    rule = keys({ presets = babel_plugins, plugins = babel_plugins }, "targets sourceType"),
  },
  {
    is_setting = names.matcher("vite.config.* vitest.config.*"),
    rule = keys({
      plugins = vite_plugins,
      define = constants,
      resolve = keys({ alias = aliases }),
      esbuild = keys({}, "target jsx"),
      build = keys({}, "target"),
    }),
  },
}

--- The imports that accepted values may need.
---@param before string
---@param after string
---@return string lines those that the old file lacks
---@return table<string, true> plugins
local function imports_of(before, after)
  local lines, plugin_names = {}, {}
  local function take(pattern, form)
    for bound, module in ("\n" .. after):gmatch(pattern) do
      local is_plugin = module:find(VITE_PLUGIN)
      plugin_names[bound] = is_plugin and true or nil
      local is_missing = not before:find("[\"']" .. escaped(module) .. "[\"']")
      if is_missing and (is_plugin or PATH_MODULES[module]) then
        table.insert(lines, form:format(bound, module))
      end
    end
  end
  take("\nimport +([%w_ {},*]-) +from +[\"']([^\"'\n]*)", 'import %s from "%s";\n')
  take("\nconst +([%w_ {},]-) *= *require%([\"']([^\"'\n]*)", 'const %s = require("%s");\n')
  return table.concat(lines), plugin_names
end

--- What a new file counts as having been; nothing if it would take another's place.
---@param site evidence.Site
---@param name string
---@param after string
---@param is_setting fun(name: string): boolean
---@return string?
local function empty_file(site, name, after, is_setting)
  local displaced = tables.find(site.list_before(), function(old)
    return is_setting(old) and path.within("/" .. name, assert(path.parent("/" .. old)))
  end)
  local start = after:match("export default") or after:match("module%.exports =") or ""
  return not displaced and start .. " {}\n" or nil
end

---@param site evidence.Site
---@param pattern string
---@return boolean
local function is_mentioned(site, pattern)
  local found = tables.find(site.hidden, function(file)
    return (site.read_hidden(file) or ""):find(pattern)
  end) or tables.find(site.list_before(), function(file)
    return (site.read(file, "before") or ""):find(pattern)
  end)
  return found ~= nil
end

--- A compiler's settings as they were, but for the changes that the product may need.
---@param site evidence.Site
---@param change original.Change
---@return string? text nil for any other file, or if it has no such change
function compilers.for_product(site, change)
  local name = change.path
  local compiler = tables.find(COMPILERS, function(one)
    return one.is_setting(name)
  end)
  local after = compiler and encoding.decode(site.read(name, "after") or "")
  if not (compiler and after) then
    return nil
  end
  local before = change.kind == "added" and empty_file(site, name, after, compiler.is_setting)
    or encoding.decode(site.read(name, "before") or "")
    or ""
  local new, old, start = literals.exported(after), literals.exported(before)
  if not (old and new) then
    return nil
  end
  local imports, plugin_names = imports_of(before, after)
  local function is_used(pattern)
    return is_mentioned(site, pattern)
  end
  local merged = compiler.rule(old, new, { is_used = is_used, plugins = plugin_names })
  return merged and imports .. before:sub(1, start - 1) .. merged .. before:sub(start + #old.text)
end

return compilers
