-- Checks the fields of a script's adapter.

local builtin_names = require("agentrun.adapters")
local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")
local values = require("agentrun.config.values")

---@param value any
---@return string[]?, string?
local function words(value)
  if type(value) == "table" and #tables.collect(value, values.parse.word) == #value then
    return value
  end
  return values.wrong(value, "a list of strings")
end

---@param value any
---@return table?, string?
local function map(value)
  if type(value) ~= "table" or values.parse.hook(value) then
    return values.wrong(value, "a table")
  end
  for name in pairs(value) do
    if type(name) ~= "string" then
      return nil, "expected a table with names as its keys"
    end
  end
  return value
end

---@param value any
---@return string?, string?
local function file_name(value)
  if values.parse.word(value) and not value:find("/") then
    return value
  end
  return values.wrong(value, "the name of a program on PATH")
end

-- stylua: ignore
local PRICE_FIELDS = {
  "input", "output", "cache_read", "cache_write", "cache_write_1h", "fast_factor",
  "long_prompt_tokens", "long_prompt_factor",
}

--- What is wrong with one model's entry in a `prices` table.
---@param price any
---@return string?
local function price_problem(price)
  if type(price) ~= "table" or price.input == nil or price.output == nil then
    return "expected dollars for a million tokens, as in { input = 3, output = 15 }"
  end
  for name, amount in pairs(price) do
    if not tables.index_of(PRICE_FIELDS, name) then
      return ("a price has no field %s; %s"):format(name, layer.suggestion(name, PRICE_FIELDS))
    elseif type(amount) ~= "number" or not (amount >= 0 and amount < math.huge) then
      return name .. " must be a number that is not negative"
    end
  end
end

---@param value any
---@return table?, string?
local function prices(value)
  local models, message = map(value)
  for model, price in pairs(models or {}) do
    local problem = price_problem(price)
    if problem then
      return nil, ("%s: %s"):format(model, problem)
    end
  end
  return models, message
end

--- Whether a credential's source has a login to refresh, which takes a function.
---@param source table
---@return boolean
local function has_subscription(source)
  return map(source.subscription) ~= nil and values.parse.hook(source.subscription.describe) ~= nil
end

---@param source table
---@return boolean
local function is_whole_subscription(source)
  local function is_string(argument)
    return type(argument) == "string"
  end
  local subscription = source.subscription
  return values.parse.word(source.file) ~= nil
    and words(source.field) ~= nil
    and type(subscription.refresh) == "table"
    and #tables.collect(subscription.refresh, is_string) == #subscription.refresh
    and file_name(subscription.refresh[1]) ~= nil
    and values.parse.word(subscription.help) ~= nil
    and (subscription.disguise == nil or values.parse.hook(subscription.disguise) ~= nil)
end

---@param value any
---@return boolean
local function is_text_by_text(value)
  if type(value) ~= "table" then
    return false
  end
  for key, text in pairs(value) do
    if type(key) ~= "string" or type(text) ~= "string" then
      return false
    end
  end
  return true
end

---@param value any
---@return table?, string?
local function provider(value)
  local is_whole = map(value)
    and values.parse.url(value.base_url)
    and words(value.paths)
    and type(value.credentials) == "table"
    and #tables.collect(value.credentials, map) == #value.credentials
  if not is_whole then
    return nil, "expected a table with base_url, paths and credentials"
  end
  if not (words(value.web_paths or {}) and is_text_by_text(value.refused_paths or {})) then
    return nil, "web_paths is a list of paths, and refused_paths has a reason for each path"
  end
  for _, source in ipairs(value.credentials) do
    if has_subscription(source) and not is_whole_subscription(source) then
      return nil, "a subscription needs refresh and help, and beside it file and field"
    end
  end
  return value
end

---@param value any
---@return table?, string?
local function provider_or_function(value)
  if values.parse.hook(value) then
    return value
  end
  return provider(value)
end

---@param value any
---@return table?, string?
local function conversation(value)
  local is_whole = map(value)
    and values.parse.word(value.protocol)
    and values.parse.word(value.module)
    and map(value.supports or {})
  if is_whole then
    return value
  end
  return nil, "expected a table with protocol and module"
end

---@param value any
---@return table?, string?
local function login_import(value)
  if map(value) and values.parse.word(value.variable) and values.parse.word(value.file) then
    return value
  end
  return nil, "expected a table with variable and file"
end

--- npm would also take an option, a URL or a folder there.
---@param value any
---@return string?, string?
local function npm_package(value)
  local unscoped = type(value) == "string" and value:gsub("^@%w[%w_.-]*/", "") or ""
  if unscoped:find("^%w[%w_.-]*$") or unscoped:find("^%w[%w_.-]*@%w[%w.+-]*$") then
    return value
  end
  return values.wrong(value, "a package's NAME or NAME@VERSION")
end

---@param value any
---@return string[]?, string?
local function npm_packages(value)
  if type(value) == "table" and #tables.collect(value, npm_package) == #value then
    return value
  end
  return values.wrong(value, "a list of packages, each NAME@VERSION")
end

---@param value any
---@return table?, string?
local function private_paths(value)
  local function is_whole(entry)
    return map(entry) and values.parse.word(entry.folder) and words(entry.names)
  end
  local is_list = type(value) == "table" and (value[1] ~= nil or next(value) == nil)
  if is_list and #tables.collect(value, is_whole) == #value then
    return value
  end
  return nil, "expected a list of tables, each with folder and names"
end

local FIELDS = {
  command = values.parse.hook,
  map = values.parse.hook,
  map_line = values.parse.hook,
  finish = values.parse.hook,
  input = values.parse.hook,
  exited = values.parse.hook,
  resumes_in_place = values.parse.flag,
  needs_programs = map,
  needs_version = values.parse.flag,
  protocol = values.parse.word,
  aliases = words,
  executable = file_name,
  install_help = values.parse.word,
  min_version = values.parse.word,
  supports = map,
  session_files = words,
  session_pattern = values.parse.word,
  project_settings = values.parse.word,
  startup_hosts = words,
  maps_session = values.parse.flag,
  side_call_headers = words,
  subagent_tools = words,
  instruction_files = words,
  context = map,
  remove_env = words,
  harmless_stderr = words,
  provider = provider_or_function,
  cloud = values.parse.hook,
  conversation = conversation,
  login_import = login_import,
  npm_package = npm_package,
  npm_peers = npm_packages,
  prices = prices,
  private_paths = private_paths,
}

--- What a project's file cannot set even with trust, and why.
local NOT_FOR_PROJECTS = {
  provider = "with a function, it can read your files and run a program outside the sandbox",
  cloud = "it can read your files, and hands your cloud's login to the runtime",
  login_import = "it writes a file outside the sandbox",
  npm_package = "it is installed outside the sandbox",
  npm_peers = "they are installed outside the sandbox",
  prices = "it could lift a limit on the cost",
  private_paths = "it names paths in your home",
  context = "it names paths in your home",
}

---@param field string
---@param value any
---@return boolean
local function is_for_projects(field, value)
  if field == "provider" then
    return not (values.parse.hook(value) or tables.find(value.credentials, has_subscription))
  end
  return NOT_FOR_PROJECTS[field] == nil
end

--- Loads the module of an adapter's `conversation` in the script's worker.
---@param source agentrun.Layer
---@param module string
---@return table<string, agentrun.Handle>
local function conversation_handles(source, module)
  local succeeded, found = assert(source.script).worker:fetch("script.module", module)
  if not succeeded then
    layer.reject(source, "conversation", "%s", found)
  end
  for _, name in ipairs({ "command", "map", "input" }) do
    if not (map(found) and values.parse.hook(found[name])) then
      layer.reject(source, "conversation", "%s has no %s function; add one", module, name)
    end
  end
  local handles = {}
  for name, value in pairs(found) do
    if FIELDS[name] == values.parse.hook then
      handles[name] = values.parse.hook(value)
    end
  end
  return handles
end

--- Rejects what is wrong with an adapter, and gives its `conversation` the module's functions.
---@param source agentrun.Layer
---@param name string
---@param adapter table
local function check(source, name, adapter)
  for _, field in ipairs(tables.sorted_keys(adapter)) do
    if not FIELDS[field] then
      local suggestion = layer.suggestion(field, tables.sorted_keys(FIELDS))
      layer.reject(source, field, "an adapter has no such field; %s", suggestion)
    end
    local value, message = FIELDS[field](adapter[field])
    if value == nil then
      layer.reject(source, field, "%s", message)
    elseif source.rank == layer.RANK.project and not is_for_projects(field, value) then
      local refusal = "a project's file cannot set this, since %s; "
        .. "move the adapter to your own ~/.config/agentrun/agentrun.lua"
      layer.reject(source, field, refusal, NOT_FOR_PROJECTS[field])
    end
  end
  if adapter.conversation and tables.index_of(builtin_names, name) then
    layer.reject(source, "conversation", "%s is built in; give the adapter another name", name)
  elseif adapter.conversation then
    adapter.conversation.handles = conversation_handles(source, adapter.conversation.module)
    adapter.conversation.module = nil
  end
end

return { check = check, map = map, prices = prices, provider = provider }
