-- Finds what breaks the order of the tables in docs/development.md. Texts are given by their paths
-- from the repository's root.
local layers = {}

--- The row of each name in the table that has this heading, counted from the top.
function layers.rows(page, heading)
  local _, stop = page:find(("| `%s` | |\n|---|---|\n"):format(heading), 1, true)
  local rows, count = {}, 0
  for cell in page:match("^(.-\n)\n", assert(stop) + 1):gmatch("|(.-)|.-\n") do
    count = count + 1
    for name in cell:gmatch("`([%w_]+)/?`") do
      rows[name] = count
    end
  end
  return rows
end

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    table.insert(keys, key)
  end
  table.sort(keys)
  return keys
end

--- One line for each cycle that a walk meets. `edges[from][to]` is true.
local function cycles(edges, found)
  local place, trail = {}, {}
  local function visit(name)
    if type(place[name]) == "number" then
      table.insert(
        found,
        ("a cycle: %s > %s"):format(table.concat(trail, " > ", place[name]), name)
      )
    elseif not place[name] then
      table.insert(trail, name)
      place[name] = #trail
      for _, target in ipairs(sorted_keys(edges[name] or {})) do
        visit(target)
      end
      place[name] = table.remove(trail) and "done"
    end
  end
  for _, name in ipairs(sorted_keys(edges)) do
    visit(name)
  end
end

local function link(edges, from, to)
  edges[from] = edges[from] or {}
  edges[from][to] = from ~= to or nil
end

function layers.of_c(rows, texts)
  local found = {}
  for _, file in ipairs(sorted_keys(texts)) do
    local own = rows[file:match("^src/([%w_]+)/") or "script"]
    found[#found + 1] = not own and file .. " is in no row" or nil
    for name in texts[file]:gmatch('#include "([%w_]+)/') do
      if own and (rows[name] or 0) < own then
        table.insert(found, ("%s imports %s, which is above it"):format(file, name))
      end
    end
  end
  return found
end

local function folder_of(file)
  return file:match("^lua/agentrun/([%w_]+)")
end

--- The folder that declares each type with a dot in its name.
local function homes_of_types(texts)
  local homes = {}
  for file, text in pairs(texts) do
    for kind, name in text:gmatch("%-%-%-@(%a+) ([%w_]+%.[%w_.]+)") do
      if kind == "class" or kind == "alias" then
        homes[name] = folder_of(file) or homes[name]
      end
    end
  end
  return homes
end

--- A built-in script has only what a user's has: `lua/api`, and its own files.
local function check_script(file, texts, found)
  local own = "agentrun." .. (file:match("^(adapters/[^/.]+)") or file:match("^%a+")):gsub("/", ".")
  for name in texts[file]:gmatch('require%(%s*"(agentrun%.[^"]+)"') do
    local is_public = texts[("lua/api/%s.lua"):format((name:gsub("%.", "/")))]
    if not is_public and (name .. "."):sub(1, #own + 1) ~= own .. "." then
      table.insert(found, ("%s imports %s, which is not public"):format(file, name))
    end
  end
end

function layers.of_lua(rows, texts)
  local found, homes, folders, modules = {}, homes_of_types(texts), {}, {}
  for _, file in ipairs(sorted_keys(texts)) do
    local own, text = folder_of(file), texts[file]
    local function use(verb, name, folder)
      if rows[folder] and rows[folder] < rows[own] then
        local line = ("%s %s %s, which is above it"):format(file, verb, name)
        found[#found + 1] = found[#found] ~= line and line or nil
      elseif rows[folder] then
        link(folders, own, folder)
      end
    end
    if file:find("^adapters/") or file:find("^policies/") then
      check_script(file, texts, found)
    elseif own and not rows[own] then
      table.insert(found, file .. " is in no row")
    elseif own then
      local module = file:match("^lua/(.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
      for name, folder in text:gmatch('require%(%s*"(agentrun%.([%w_]+)[^"]*)"') do
        use("imports", name, folder)
        link(modules, module, name)
      end
      for annotation in text:gmatch("%-%-[-%[]+@([^\n]*)") do
        for name in annotation:gmatch("[%w_]+%.[%w_.]*%w") do
          use("names", name, homes[name])
        end
      end
    end
  end
  cycles(folders, found)
  cycles(modules, found)
  return found
end

return layers
