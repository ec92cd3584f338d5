-- Gathers the user's own set-up for a runtime, as its adapter describes it.

local denials = require("agentrun.run.context.denials")
local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local key_shapes = require("agentrun.base.text.key_shapes")
local path = require("agentrun.base.path")
local preferences = require("agentrun.run.context.preferences")
local skills = require("agentrun.run.inputs.skills")
local tables = require("agentrun.base.tables")

local user = {}

local MAX_IMPORT_DEPTH = 5

---@class context.Gathering
---@field spec agentrun.UserSetup
---@field reader context.Reader
---@field context agentrun.Context gains what is found

--- A path of the description's, on the host.
---@param spec agentrun.UserSetup
---@param name string
---@return string
local function locate(spec, name)
  local home = host.home or "/nonexistent"
  local moved = (host.env[spec.variable] or ""):gsub("^~%f[/\0]", { ["~"] = home })
  if name:find("^~/") then
    return home .. name:sub(2)
  end
  local folder = moved ~= "" and path.absolute(moved, host.cwd) or path.absolute(spec.folder, home)
  return path.absolute(path.join(spec.inside or ".", name), folder)
end

--- The paths that follow an @, outside code.
---@param text string
---@return string[]
local function imports_of(text)
  local prose, found = (" " .. text):gsub("```.-```", " "):gsub("`[^`\n]*`", " "), {}
  for word in prose:gsub("\\ ", "\0"):gmatch("%s@([%w_.~/]%S*)") do
    found[#found + 1] = word:gsub("%z", " "):gsub("#.*", ""):gsub("[.,;:)]+$", "")
  end
  return found
end

--- Imports are read here, since the sandbox does not show the home that they name.
---@param gathering context.Gathering
---@param name string
---@param text string
---@param seen table<string, true>
---@param depth integer
local function add_instructions(gathering, name, text, seen, depth)
  local reader, real = gathering.reader, files.resolve(name)
  seen[real] = true
  table.insert(gathering.context.instructions, { path = name, text = text, is_users = true })
  for _, word in
    ipairs(gathering.spec.imports and depth < MAX_IMPORT_DEPTH and imports_of(text) or {})
  do
    local function beside(file)
      return word:find("^~/") and locate(gathering.spec, word)
        or path.absolute(word, path.parent(file))
    end
    local target = tables.find({ beside(name), beside(real) }, files.is_file)
    local imported = target and not seen[files.resolve(target)] and reader:text(target)
    if target and imported then
      local refusal = reader:refuses_import(real, target)
        or key_shapes:match(imported) and "it holds a key"
      if refusal then
        reader:leave(target, refusal)
      else
        add_instructions(gathering, target, imported, seen, depth + 1)
      end
    end
  end
end

---@param gathering context.Gathering
local function gather_instructions(gathering)
  for _, choices in ipairs(gathering.spec.instructions or {}) do
    tables.find(choices, function(choice)
      local name = locate(gathering.spec, choice)
      local text = gathering.reader:text(name)
      if text and text:find("%S") then
        add_instructions(gathering, name, text, {}, 0)
        return true
      end
    end)
  end
end

---@param gathering context.Gathering
---@param folder string
---@param taken table<string, true> the names of the skills so far
local function add_skill(gathering, folder, taken)
  local reader, context = gathering.reader, gathering.context
  local text = reader:text(path.join(folder, "SKILL.md"))
  if not text then
    return
  end
  local name, description = skills.describe(text, folder)
  name = skills.is_name(name) and name or path.base(folder)
  local listed = not taken[name] and reader:list(folder) or {}
  for _, file in ipairs(listed) do
    local copy =
      { source = file.source, mode = file.mode, text = file.name == "/SKILL.md" and text or nil }
    context.copies["skills/" .. name .. file.name] = copy
  end
  if listed[1] then
    taken[name] = true
    table.insert(context.skills, { name = name, description = description or name })
  end
end

---@param gathering context.Gathering
---@param taken table<string, true>
local function gather_skills(gathering, taken)
  for _, place in ipairs(gathering.spec.skills or {}) do
    local top = locate(gathering.spec, place)
    for _, folder in ipairs(gathering.reader:admit(top) and skills.folders_in(top) or {}) do
      add_skill(gathering, folder, taken)
    end
  end
end

---@param spec agentrun.UserSetup
---@param text string
---@return string? reason
local function withholds(spec, text)
  local pattern = tables.find(tables.sorted_keys(spec.withheld or {}), function(pattern)
    return text:find(pattern)
  end)
  return pattern and spec.withheld[pattern]
end

---@param gathering context.Gathering
local function gather_copies(gathering)
  local spec, reader = gathering.spec, gathering.reader
  for _, name in ipairs(spec.copies or {}) do
    local top = locate(spec, name)
    for _, file in ipairs(reader:list(top)) do
      local text = reader:text(top .. file.name)
      local reason = text and withholds(spec, text)
      if reason then
        reader:leave(top .. file.name, reason)
      elseif text then
        gathering.context.copies[(spec.into or "") .. name .. file.name] =
          { text = text, mode = file.mode }
      end
    end
  end
end

---@param gathering context.Gathering
---@param file agentrun.UserSettings
---@param rules? agentrun.DenialSpec
local function gather_settings(gathering, file, rules)
  local spec, context, name = gathering.spec, gathering.context, locate(gathering.spec, file.name)
  if not files.is_file(name) then
    return
  end
  local bytes, message = files.read(name, preferences.MAX_BYTES)
  local settings, problem =
    preferences.decode(name, bytes or denials.reject(name, files.cause(message)))
  settings = settings or denials.reject(name, problem)
  local picked = preferences.pick(settings, file.keys, function(value)
    local reason = withholds(spec, json.encode(value))
    if reason then
      gathering.reader:leave(name, reason)
    end
    return not reason
  end)
  local target = (spec.into or "") .. (file.as or path.base(name))
  if next(picked) then
    context.settings[target] = preferences.merge(context.settings[target], picked)
  end
  for _, rule in ipairs(denials.of(rules, name, settings)) do
    table.insert(context.denials, { rule = rule, folder = path.parent(name) })
  end
  for _, key in ipairs(tables.sorted_keys(file.missed or {})) do
    local value = preferences.at(settings, key)
    if value and (type(value) ~= "table" or next(value)) then
      table.insert(gathering.reader.left, file.missed[key])
    end
  end
end

--- The settings files, which no link or import may bring whole.
---@param spec agentrun.UserSetup
---@return string[]
function user.settings_files(spec)
  return tables.collect(spec.settings or {}, function(file)
    return locate(spec, file.name)
  end)
end

---@param context agentrun.Context
---@param described agentrun.ContextSpec
---@param reader context.Reader
---@param taken table<string, true> the names of skills that are given already
function user.gather(context, described, reader, taken)
  local spec = assert(described.user)
  local gathering = { spec = spec, reader = reader, context = context }
  for _, file in ipairs(spec.settings or {}) do
    gather_settings(gathering, file, described.denials)
  end
  for _, name in ipairs(tables.sorted_keys(spec.missed or {})) do
    local place = locate(spec, name)
    if files.is_file(place) or files.names(place)[1] then
      table.insert(reader.left, spec.missed[name])
    end
  end
  gather_instructions(gathering)
  gather_skills(gathering, taken)
  gather_copies(gathering)
end

return user
