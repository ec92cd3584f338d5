-- The hosts that the user has allowed for good: a record for each project, in the state folder.

local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local json = require("agentrun.core.json")
local lock = require("agentrun.base.lock")
local net = require("agentrun.core.net")
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local remembered = {}

local VERSION = 1
local LOCK_TIMEOUT_MS = 5000
local FOLDER = host.state_folder and path.join(host.state_folder, "hosts")

---@param root string
---@return string
local function record_path(root)
  return ("%s/%s.json"):format(FOLDER, system.sha256(root))
end

---@param rule any
---@return string|false|nil
local function if_valid(rule)
  return type(rule) == "string" and net.parse_rule(rule) and rule
end

---@param root string the project's
---@return string[]? rules
---@return string? problem
function remembered.list(root)
  if not FOLDER then
    return {}
  end
  local found, problem, fault = record.read(record_path(root), VERSION)
  if not found and fault ~= "missing" then
    return nil, problem .. (fault == "damaged" and "; delete it" or "")
  end
  return tables.collect(found and type(found.hosts) == "table" and found.hosts or {}, if_valid)
end

--- Adds a rule or takes it away.
---@param root string
---@param rule string
---@param is_allowed boolean
---@return true?, string?
function remembered.set(root, rule, is_allowed)
  if not FOLDER then
    return nil, "there is no folder to remember it in; set HOME or XDG_STATE_HOME"
  end
  local gate, problem = files.make_folders(FOLDER) --[[@as any]]
  if gate then
    lock.wait(function()
      gate, problem = lock.try(path.join(FOLDER, "lock"))
      return gate ~= false
    end, system.monotonic_ms() + LOCK_TIMEOUT_MS, {})
  end
  if not gate then
    return nil, problem or "another agentrun is changing the list; try again"
  end
  local _ <close> = gate
  local before, unreadable = remembered.list(root)
  if not before then
    return nil, unreadable
  end
  local rules = tables.collect(before, function(other)
    return other ~= rule and other
  end)
  rules[#rules + 1] = is_allowed and rule or nil
  local value = { version = VERSION, root = root, hosts = json.array(rules) }
  return record.write(record_path(root), value)
end

return remembered
