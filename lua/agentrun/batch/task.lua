-- A task: an entry of the file laid over the batch's command line, checked, and spelled as the
-- command line of an ordinary run.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local layer = require("agentrun.config.layer")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local preview = require("agentrun.config.preview")
local runtimes = require("agentrun.runtime")
local subcommand = require("agentrun.run.subcommand")
local suggest = require("agentrun.base.text.suggest")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local values = require("agentrun.config.values")
local variables = require("agentrun.batch.variables")

local task = {}

local MAX_FOLDER_NAME_BYTES = 200
local MAX_INPUT_BYTES = 32 << 20

local OWN_KEYS = { "id", "runtime", "args", "definition" }
local BATCH_DECIDES = {
  format = "a task's events are always JSONL; add another format with the key report",
  patch = "each task's patch is written under --out",
  dry_run = "pass --dry-run to the batch",
}
local PATH_TYPES = { path = true, output = true, pattern = true }

--- What these files say is part of a task's definition. An env file is not: keys change.
local DEFINING_FILES = { "prompt_file", "image", "output_schema", "mcp_config", "config", "rules" }
local NOT_DEFINING = { debug = true, no_history = true, history_age = true, history_size = true }

---@class batch.Task
---@field number integer its place in the file
---@field id string
---@field runtime string
---@field given table<string, any> its options as they would be typed, by key
---@field args string[] for after `--`
---@field definition string changes whenever the task does
---@field command? string[] in place of `run`: one that writes no reports
---@field limits? { max_cost?: number, max_tokens?: integer } from all its layers

--- An id as a folder's name: what would not be safe there is written as in a URL.
---@param id string
---@return string
function task.folder_name(id)
  local function escape(byte)
    return ("%%%02X"):format(byte:byte())
  end
  return (id:gsub("[^%w_.+=@,-]", escape):gsub("^[.-]", escape))
end

--- A task's options as words. Its prompt is not among them: it may be longer than a word can be.
---@param given table<string, any>
---@return string[]
function task.words(given)
  return subcommand.words_of(tables.merge(given, { prompt = false }))
end

---@param source agentrun.Layer
---@param option agentrun.Option
---@param value any checked
---@return string|boolean
local function spell(source, option, value)
  if type(value) == "string" or type(value) == "boolean" then
    return value
  elseif math.type(value) == "float" then
    return (("%.9f"):format(value):gsub("%.?0*$", ""))
  elseif option.type == "variable" then
    return value.value and value.name .. "=" .. value.value or value.name
  elseif option.type == "policy" then
    layer.reject(source, option.key, "expected NAME[=ARG]; keep functions in an agentrun.lua")
  end
  return values.show(option, value)
end

--- Checks a layer's options and adds them to `given`. A later layer wins, and lists add up.
---@param given table<string, any>
---@param source agentrun.Layer
---@param fields table<string, any>
local function lay_over(given, source, fields)
  if fields.prompt or fields.prompt_file then
    given.prompt, given.prompt_file = nil, nil
  end
  for _, key in ipairs(tables.sorted_keys(fields)) do
    local option = options.by_key[key]
    if option then
      layer.set(source, option, fields[key])
      local spelled = {}
      for index, value in ipairs(option.list and source.values[key] or { source.values[key] }) do
        spelled[index] = spell(source, option, value)
      end
      given[key] = option.list and json.array(tables.concat(given[key] or {}, spelled))
        or spelled[1]
    end
  end
end

---@param source agentrun.Layer
---@param fields table
local function reject_strange_keys(source, fields)
  for key in pairs(fields) do
    if type(key) ~= "string" then
      failure.raise("config", "%s: expected one task, with named keys", source.name)
    elseif BATCH_DECIDES[key] then
      layer.reject(source, key, "%s", BATCH_DECIDES[key])
    elseif not options.by_key[key] and not tables.index_of(OWN_KEYS, key) then
      local by_flag = tables.find(options.list, function(option)
        return option.flag == "--" .. key:gsub("_", "-")
      end)
      local known = tables.concat(OWN_KEYS, tables.sorted_keys(options.by_key))
      local closest = by_flag and by_flag.key or suggest.closest(key, known)
      local remedy = closest and ("did you mean %s?"):format(closest)
        or "the keys are id, runtime, args and the options of agentrun run --help, with underscores"
      layer.reject(source, key, "there is no such key; %s", remedy)
    end
  end
end

---@param source agentrun.Layer
---@param key string
---@param value any
---@return string
local function word(source, key, value)
  local checked, message = values.parse.word(value)
  if value == nil then
    local remedy = key == "runtime" and "name one here, with --runtime or in agentrun.lua"
      or "give each task its own"
    layer.reject(source, key, "there is none; %s", remedy)
  end
  return checked or layer.reject(source, key, "%s", message)
end

---@param source agentrun.Layer
---@param given any
---@return string
local function read_id(source, given)
  local id = word(source, "id", math.type(given) == "integer" and tostring(given) or given)
  if terminal.clean(id) ~= id or id:find("%c") then
    layer.reject(source, "id", "it holds a control character; use plain text")
  elseif #task.folder_name(id) > MAX_FOLDER_NAME_BYTES then
    layer.reject(source, "id", "it is too long to name a folder; shorten it")
  end
  return id
end

---@param source agentrun.Layer
---@param given any
---@return string[]
local function read_args(source, given)
  local is_list = type(given) == "table" and (given[1] ~= nil or next(given) == nil)
  for _, item in ipairs(is_list and given or {}) do
    is_list = is_list and type(item) == "string" and not item:find("%z")
  end
  return is_list and given or layer.reject(source, "args", "expected a list of strings")
end

---@param source agentrun.Layer
---@param given table<string, any>
local function check_prompt(source, given)
  if given.prompt and given.prompt_file then
    layer.reject(source, "prompt_file", "a prompt is given too; use one of them")
  elseif not given.prompt_file and not (given.prompt or ""):find("%S") then
    layer.reject(source, "prompt", "there is none; say what to do here, or with --prompt")
  elseif not utf8.len(given.prompt or "") then
    layer.reject(source, "prompt", "it is not valid UTF-8")
  end
end

--- A run gets its secrets in an env file, which has a line for each.
---@param source agentrun.Layer
---@param given string[]
local function check_variables(source, given)
  for _, variable in ipairs(given) do
    if variable:find("[\r\n]") and variables.is_secret(variable) then
      local message = "%s looks secret and spans lines; export it, and give only its name"
      layer.reject(source, "env", message, variables.name_of(variable))
    elseif variables.is_secret(variable) and not variables.line_of(variable) then
      local message = "%s looks secret and cannot be quoted; export it, and give only its name"
      layer.reject(source, "env", message, variables.name_of(variable))
    end
  end
end

--- A path relative to a folder, if they have more than the root in common.
---@param name string
---@param folder string
---@return string
local function path_from(name, folder)
  local up = ""
  while folder ~= "/" and not path.within(name, folder) do
    up, folder = up .. "../", path.parent(folder) or "/"
  end
  return folder == "/" and name or up .. path.relative(name, folder)
end

--- Makes the tasks of one file.
---@class batch.Maker
---@field private request agentrun.Request
---@field private folder string where the file's relative paths start
---@field private digests table<string, string> of the files that have been read
---@field private names table<string, string> of the runtimes, by how they were asked for
---@field private defaults table<string, string|false> runtimes, by the options that find the files
local Maker = {}
Maker.__index = Maker

---@private
---@param name string
---@return string
function Maker:digest_of(name)
  if not self.digests[name] then
    local is_file = (fs.stat(name) or {}).type == "file"
    self.digests[name] = system.sha256(is_file and files.read(name, MAX_INPUT_BYTES) or "")
  end
  return self.digests[name]
end

--- A built-in runtime's alias stands for its name. Any other is for the task's scripts to know.
---@private
---@param name string
---@return string
function Maker:full_name(name)
  if not self.names[name] then
    local is_built_in, runtime = pcall(runtimes.find, name, {})
    self.names[name] = is_built_in and runtime.name or name
  end
  return self.names[name]
end

--- The runtime that the task's agentrun.lua names, as for any other run.
---@private
---@param given table<string, any>
---@return string?
function Maker:default_runtime(given)
  local early = { sandbox = given.sandbox, profile = given.profile }
  for key, value in pairs(given) do
    early[key] = options.by_key[key].early and value or early[key]
  end
  local key = json.encode(early)
  if self.defaults[key] == nil then
    self.defaults[key] = runtimes.default(preview.configuration(early, {}).layers) or false
  end
  return self.defaults[key] or nil
end

--- Paths count from the task file's folder, so that a checkout elsewhere has the same tasks.
---@private
---@param made batch.Task
---@return string
function Maker:definition_of(made)
  local defining = {}
  for key, value in pairs(made.given) do
    local items = tables.concat(type(value) == "table" and value or { value })
    for index, name in ipairs(PATH_TYPES[options.by_key[key].type] and items or {}) do
      local content = tables.index_of(DEFINING_FILES, key) and self:digest_of(name) or ""
      items[index] = path_from(name, self.folder) .. content
    end
    items = key == "env" and tables.collect(items, variables.without_secrets) or items
    defining[key] = not NOT_DEFINING[key] and items[1] and items or nil
  end
  return system.sha256(json.encode({ made.runtime, made.args, defining })):sub(1, 32)
end

--- Raises the first thing that is wrong with the entry.
---@param entry batch.Entry
---@param number integer
---@return batch.Task
function Maker:make(entry, number)
  local fields, request = entry.fields, self.request
  if type(fields) ~= "table" then
    failure.raise("config", "%s: %s", entry.place(), entry.problem or "expected a table")
  end
  local script = {
    place = function(_, key)
      return entry.place(key)
    end,
  }
  local own = layer.new({ name = entry.place(), script = script, folder = self.folder })
  local defaults = layer.new({ folder = host.cwd, is_command_line = true })
  reject_strange_keys(own, fields)
  local made = {
    number = number,
    id = read_id(own, fields.id),
    args = json.array(tables.concat(request.args, read_args(own, fields.args or {}))),
    given = { copy = true, cwd = host.cwd },
  }
  lay_over(made.given, defaults, { cwd = request.given.cwd })
  lay_over(made.given, own, { cwd = fields.cwd })
  own.pattern_folder, defaults.pattern_folder = made.given.cwd, made.given.cwd
  lay_over(made.given, defaults, request.given)
  lay_over(made.given, own, fields)
  local runtime = fields.runtime or request.runtime or self:default_runtime(made.given)
  made.runtime = self:full_name(word(own, "runtime", runtime))
  check_prompt(own, made.given)
  check_variables(own, made.given.env or {})
  made.definition = fields.definition and word(own, "definition", fields.definition)
    or self:definition_of(made)
  return made
end

---@param request agentrun.Request
---@param file string the task file, which may be a pipe
---@return batch.Maker
function task.maker(request, file)
  local name = path.absolute(file, host.cwd)
  local is_plain = (fs.stat(name) or {}).type == "file" and not name:find("^/dev/[sf][td]")
  local folder = is_plain and files.resolve(assert(path.parent(name))) or host.cwd
  return setmetatable(
    { request = request, folder = folder, digests = {}, names = {}, defaults = {} },
    Maker
  )
end

--- The line of a task file that stands for this very task, wherever it is read.
---@param made batch.Task
---@return string
function task.line(made)
  local own = { id = made.id, runtime = made.runtime, definition = made.definition }
  own.args = made.args[1] and made.args
  return json.encode(tables.merge(made.given, own)) .. "\n"
end

return task
