-- A layer is one source of settings: the command line, a file, or one of a file's profiles.

local failure = require("agentrun.base.failure")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local suggest = require("agentrun.base.text.suggest")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

local layer = {}

--- Who may overrule whom.
layer.RANK = { project = 1, operator = 2, rules = 3, machine = 4 }

---@class agentrun.Layer
---@field name string
---@field rank integer
---@field script? agentrun.Script
---@field profile? string
---@field is_command_line? boolean
---@field skips_missing_groups? boolean a group of hosts whose manager is not set up is no mistake
---@field folder string what its relative paths start from
---@field work_folder? string where its commands run
---@field pattern_folder? string where its patterns start
---@field values table<string, any> by option key
---@field declared table<string, any> the same, with those that mean nothing to this command
---@field runtime? string that of a run whose command line names none
---@field file_runtime? string in a profile, the `runtime` of its file
---@field models? table<string, string> by runtime, in place of the one `model`
---@field on_event? agentrun.Handle
---@field verdict? agentrun.Handle
---@field permission? agentrun.Handle
---@field pick? agentrun.Handle
---@field adapters table<string, table>
---@field formats table<string, agentrun.Handle>
---@field prices? table<string, agentrun.Price>
---@field toolchains? table<string, toolchains.Tool|false>
---@field runners? table<string, table|false>
---@field profiles table<string, agentrun.Layer>
---@field extends? string[] as it is written
---@field extended agentrun.Layer[] all the files that it builds on, in their order
---@field extender? agentrun.Layer the file in whose `extended` it is
---@field reached? agentrun.Privilege[] what its `extends` has needed trust for

--- Each file, after those that it extends.
---@param tops agentrun.Layer[]
---@return agentrun.Layer[]
function layer.with_extended(tops)
  local all = {}
  for _, top in ipairs(tops) do
    all = tables.concat(all, top.extended, { top })
  end
  return all
end

---@param source agentrun.Layer
---@return integer
function layer.rank_of(source)
  return source.rank
end

--- Where the paths of a layer's policies and hooks start: the workdir, or a folder above it.
---@param source agentrun.Layer
---@param project agentrun.Project
---@return string
function layer.policy_folder(source, project)
  local folder = source.pattern_folder or project.workdir
  return path.within(project.workdir, folder) and folder or project.tree.root
end

--- How to name the place where a layer sets a key.
---@param source agentrun.Layer
---@param key string
---@return string
function layer.place(source, key)
  if source.script then
    return ("%s: %s"):format(source.script:place(key, source.profile), key)
  end
  return source.is_command_line and options.by_key[key].flag or source.name
end

---@param source agentrun.Layer
---@param key string
---@param format string
---@param ... any
---@return any never
function layer.reject(source, key, format, ...)
  local reason = source.script and "config" or "usage"
  return failure.raise(reason, "%s: %s", layer.place(source, key), format:format(...))
end

--- Says that a word is not one of the known ones, and which one may have been meant.
---@param word any
---@param known string[]
---@return string
function layer.suggestion(word, known)
  local closest = suggest.closest(tostring(word), known)
  return closest and ("did you mean %s?"):format(closest)
    or "use one of " .. table.concat(known, ", ")
end

--- A list, or a single value in its place. What has the form A=B may also be written as a map.
---@param option agentrun.Option
---@param given any
---@return any[]?
local function items_of(option, given)
  if
    type(given) ~= "table"
    or option.type == "policy" and given.check
    or option.type == "check" and given.run
    or values.parse.hook(given)
  then
    return { given }
  end
  local items, named = table.move(given, 1, #given, 1, {}), {}
  for name, value in pairs(given) do
    local is_pair = type(name) == "string" and type(value) ~= "table"
    if is_pair and tables.index_of({ "variable", "report", "host_auth" }, option.type) then
      named[#named + 1] = name .. "=" .. tostring(value)
    elseif items[name] == nil then
      return nil
    end
  end
  table.sort(named)
  return tables.concat(items, named)
end

--- Checks one option's value and stores it.
---@param source agentrun.Layer
---@param option agentrun.Option
---@param given any
function layer.set(source, option, given)
  local function parse(item)
    local value, message = values.parse[option.type](item, source, option)
    if value == nil then
      layer.reject(source, option.key, "%s", message)
    end
    return value
  end
  if not option.list then
    source.values[option.key] = parse(given)
    return
  end
  local items = items_of(option, given)
  if not items then
    layer.reject(source, option.key, "expected a list without gaps or named fields")
  end
  source.values[option.key] = tables.collect(assert(items), parse)
end

---@param fields table
---@return agentrun.Layer
function layer.new(fields)
  return tables.merge(
    { values = {}, adapters = {}, formats = {}, profiles = {}, extended = {} },
    fields
  )
end

return layer
