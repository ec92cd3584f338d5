-- Checks an option's value and gives it its final form, from the command line and a file alike.

local client = require("agentrun.worker.client")
local context = require("agentrun.config.context")
local encoding = require("agentrun.base.text.encoding")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local groups = require("agentrun.sandbox.network.groups")
local host = require("agentrun.base.host")
local host_auth = require("agentrun.config.host_auth")
local lazy_require = require("agentrun.base.lazy_require")
local net = require("agentrun.core.net")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local env_file = lazy_require("agentrun.base.text.env_file")
local units = lazy_require("agentrun.base.text.units")

--- Returns the value, or nil and what is wrong with it.
--- Only some need the layer and the option.
---@alias config.Parse fun(value: any, layer?: any, option?: any): any, string?

---@type table<string, config.Parse>
local values = {}

---@param value any
---@return boolean
local function is_handle(value)
  return type(value) == "table" and client.is_handle(value)
end

---@param value any
---@param expected string
---@return nil, string
local function wrong(value, expected)
  local shown = is_handle(value) and "a function"
    or type(value) == "table" and "a table"
    or type(value) == "string" and ('"%s"'):format(encoding.head(value, 60):gsub("%c", " "))
    or tostring(value)
  return nil, ("expected %s, not %s"):format(expected, shown)
end

function values.flag(value)
  if type(value) == "boolean" then
    return value
  end
  return wrong(value, "true or false")
end

function values.text(value)
  if type(value) == "string" then
    return value
  end
  return wrong(value, "a string")
end

function values.word(value)
  if type(value) == "string" and value:find("%S") and not value:find("%z") then
    return value
  end
  return wrong(value, "a string that is not empty")
end

function values.choice(value, _, option)
  if tables.index_of(option.choices, value) then
    return value
  end
  return wrong(value, (table.concat(option.choices, ", "):gsub(", ([^,]*)$", " or %1")))
end

function values.context(value)
  local parsed = type(value) == "string" and context.parse(value)
  if parsed then
    return parsed
  end
  return wrong(value, "none, instructions, project or user, or two as in project,user")
end

function values.count(value)
  local is_number = type(value) == "number" or type(value) == "string" and value:find("^%d+$")
  local count = is_number and math.tointeger(tonumber(value))
  if count and count > 0 then
    return count
  end
  return wrong(value, "a positive whole number")
end

function values.dollars(value)
  local amount = type(value) == "string" and tonumber(value:match("^%$?([%d.]+)$") or "") or value
  if type(amount) == "number" and amount > 0 and amount < math.huge then
    return amount
  end
  return wrong(value, "a positive number of dollars, such as 2.50")
end

function values.port(value, ...)
  local port = values.count(value, ...)
  if port and port <= 65535 then
    return port
  end
  return wrong(value, "a port from 1 to 65535")
end

function values.cpus(value)
  local is_number = type(value) == "number" or type(value) == "string" and value:find("^[%d.]+$")
  local cpus = is_number and tonumber(value)
  if cpus and cpus >= 0.01 and cpus <= 8192 then
    return cpus
  end
  return wrong(value, "a number of processors from 0.01 to 8192")
end

function values.duration(value)
  if type(value) == "string" or type(value) == "number" then
    return units.duration_ms(value)
  end
  return wrong(value, 'seconds, or a duration such as "20m"')
end

function values.duration_or_off(value)
  if value == "off" then
    return options.OFF_MS
  end
  local duration_ms, message = values.duration(value)
  return duration_ms, message and message .. "; or off"
end

function values.size(value)
  if type(value) == "string" or type(value) == "number" then
    return units.size_bytes(value)
  end
  return wrong(value, 'a size such as "512M"')
end

function values.url(value)
  local authority = type(value) == "string" and value:match("^https?://([^/?#%s]+)[^?#%s]*$")
  if authority and not authority:find("@") then
    return (value:gsub("/+$", ""))
  end
  return nil, "expected an http:// or https:// URL, without a password or a query"
end

---@param value any
---@param layer agentrun.Layer
---@param base string
---@return string?, string?
local function absolute(value, layer, base)
  if type(value) ~= "string" or value == "" or value:find("%z") then
    return wrong(value, "a path")
  elseif not value:find("^~") then
    return path.absolute(value, base)
  elseif layer.script and host.home and (value .. "/"):find("^~/") then
    return path.absolute(host.home .. value:sub(2))
  end
  return nil, ("the ~ in %s was not expanded; write $HOME or the whole path"):format(value)
end

function values.path(value, layer)
  return absolute(value, layer, layer.folder)
end

values.output = values.path

function values.pattern(value, layer)
  return absolute(value, layer, layer.pattern_folder or layer.folder)
end

function values.command(value, layer, option)
  local line, message = values.word(value, layer, option)
  return line and { line = line, folder = layer.work_folder }, message
end

--- What a check's table may hold, with the type of each.
local CHECK_FIELDS = {
  run = { type = "word" },
  name = { type = "word" },
  timeout = { type = "duration" },
  before = { type = "flag" },
  compare = { type = "choice", choices = { "no_new_failures" } },
}

---@class agentrun.Check
---@field line string
---@field folder? string where it starts
---@field name? string what events call it, in place of its line
---@field timeout? integer in milliseconds
---@field before? boolean false if it does not run before the agent
---@field compare? "no_new_failures"

function values.check(value, layer, option)
  if type(value) ~= "table" or is_handle(value) then
    return values.command(value, layer, option)
  end
  local check = { folder = layer.work_folder }
  for key, given in pairs(value) do
    local field = CHECK_FIELDS[key]
    if not field then
      local problem = "a check has no field %s; it has run, name, timeout, before and compare"
      return nil, problem:format(tostring(key))
    end
    local parsed, message = values[field.type](given, layer, field)
    if parsed == nil then
      return nil, ("a check's %s: %s"):format(key, message)
    end
    check[key == "run" and "line" or key] = parsed
  end
  if not check.line then
    return nil, 'a check needs its command, as in { run = "make test" }'
  elseif check.compare and check.before == false then
    return nil, "compare needs the check's run before the agent; remove before = false"
  end
  return check
end

function values.host(value, layer)
  if type(value) ~= "string" then
    return wrong(value, "a host")
  elseif groups.is_group(value) then
    return values.choice(value, layer, { choices = groups.names })
  end
  local rule, message = net.parse_rule(value)
  return rule and value, message
end

function values.host_auth(value)
  return host_auth.parse(tostring(value))
end

--- The message never shows the value, which may be a secret.
function values.variable(value)
  local name = type(value) == "string" and not value:find("%z") and value:match("^[^=]*")
  if name and env_file.valid_name(name) then
    return { name = name, value = value:match("=(.*)") }
  end
  return nil, "expected KEY or KEY=VALUE, where KEY has only letters, digits and underscores"
end

function values.report(value, layer, option)
  local format, name = tostring(value):match("^([^=]+)=(.+)$")
  if type(value) ~= "string" or not format then
    return wrong(value, "FORMAT=FILE, such as html=report.html")
  end
  local file, message = values.output(name, layer, option)
  return file and { format = format, file = file }, message
end

---@param asks any
---@return boolean
local function is_second_agent(asks)
  if type(asks) ~= "table" or is_handle(asks) then
    return false
  end
  for key, word in pairs(asks) do
    local is_word = type(word) == "string" and word:find("^[^%s-]%S*$")
    if not (is_word and (key == "runtime" or key == "model")) then
      return false
    end
  end
  return true
end

function values.policy(value)
  local is_policy = type(value) == "table"
    and type(value.name) == "string"
    and is_handle(value.check)
  if is_policy and value.last ~= nil and type(value.last) ~= "boolean" then
    return wrong(value.last, "true or false for `last`")
  elseif is_policy and value.asks ~= nil and not is_second_agent(value.asks) then
    return wrong(value.asks, "asks = { runtime = NAME, model = ID }, of which each is optional")
  elseif is_policy or type(value) == "string" then
    return value
  elseif is_handle(value) then
    return nil,
      "expected a policy, not a function; call a built-in one, as in policies.must_change()"
  end
  return wrong(value, "a policy, which has a name and a check function")
end

function values.hook(value)
  if is_handle(value) then
    return value
  end
  return wrong(value, "a function")
end

--- How a value is shown in a plan, in a message, and to `agentrun trust`. No secret is part of it.
---@param option agentrun.Option
---@param value any
---@return string
local function show(option, value)
  if option.type == "duration_or_off" and value == options.OFF_MS then
    return "off"
  elseif option.type == "duration" or option.type == "duration_or_off" then
    return units.format_duration(value)
  elseif option.type == "size" then
    return units.format_size(value)
  elseif option.type == "text" then
    return ("(%d bytes)"):format(#value)
  elseif option.type == "report" then
    return value.format .. "=" .. files.resolve(value.file)
  elseif option.trust_content then
    local content = (fs.stat(value) or {}).type == "file" and files.read(value, 8 << 20) or ""
    return ("%s (sha256 %s)"):format(files.resolve(value), system.sha256(content))
  elseif option.type == "path" or option.type == "pattern" or option.type == "output" then
    return files.resolve(value)
  elseif type(value) == "table" and value.asks then
    local runtime, model = value.asks.runtime or "the run's runtime", value.asks.model
    return ("%s, which asks %s%s"):format(value.name, runtime, model and " with " .. model or "")
  elseif type(value) == "table" then
    return value.line or value.name
  end
  return tostring(value)
end

return { parse = values, show = show, wrong = wrong }
