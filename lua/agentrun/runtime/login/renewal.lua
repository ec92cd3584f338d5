-- Keeps a subscription's access token current. The saved login is the only judge of what that is.

local async = require("agentrun.base.async")
local child = require("agentrun.core.child")
local fd = require("agentrun.core.fd")
local json = require("agentrun.core.json")
local refresh_command = require("agentrun.runtime.login.refresh_command")
local store = require("agentrun.runtime.login.store")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local renewal = {}

--- The runtimes refresh a token only in its last five minutes.
local DUE_MS = 4.5 * 60 * 1000

--- With less than this left, a token may not survive the way to the vendor.
local SPENT_MS = 15000

--- How long a token that still works is held back for its successor.
local PATIENCE_MS = 10000

local RETRY_AFTER_MS = 30000

---@class agentrun.Renewal
---@field access string
---@field account any
---@field private expires_ms? number
---@field private due_ms number how long before that it is refreshed
---@field private refused? string a token that its server has turned down
---@field private source agentrun.CredentialSource
---@field private store agentrun.Store
---@field private mask fun(secret: string)
---@field private command? agentrun.RefreshCommand|agentrun.OAuthRefresh
---@field private problem? string why the last refresh failed, or why there can be none
---@field private refreshing? async.Future
---@field private retry_at_ms integer
local Renewal = {}
Renewal.__index = Renewal

--- Takes in a login. One that has become blank or unreadable leaves the last token in use.
---@package
---@param document any
function Renewal:adopt(document)
  local access = store.field(document, self.source.field)
  if not access then
    return
  end
  local details = self.source.subscription.describe(document)
  local unseen = access ~= self.access and tables.concat({ access }, details.secrets) or {}
  for _, secret in ipairs(unseen) do
    self.mask(secret)
  end
  self.access, self.account, self.expires_ms = access, details.account, details.expires_ms
  self.due_ms = math.min(DUE_MS, details.due_ms or DUE_MS)
end

---@private
---@return number
function Renewal:left_ms()
  if self.access == self.refused then
    return -1
  end
  return (self.expires_ms or math.huge) - system.wall_ms()
end

---@param command agentrun.Refresh
---@return string? problem
local function ask_refresher(command)
  local ours, theirs = fd.socket_pair()
  if not ours then
    return tostring(theirs)
  end
  local socket <close> = stream.own(ours)
  ---@cast theirs integer
  -- Nothing ever stops it, because a refresh that is cut short can lose the login.
  local process, failure =
    child.start({ arguments = { "__refresher" }, socket = theirs, is_detached = true })
  fd.close(theirs)
  if not process then
    return failure
  end
  socket:send(json.encode(command) .. "\n")
  local answer = socket:read_all()
  return answer == "" and "the process that refreshes it was killed" or answer:match("^[^\n]+")
end

---@private
function Renewal:refresh()
  local command = tables.merge(self.command, { stale_sha256 = system.sha256(self.access) })
  self.problem = ask_refresher(command)
  self:adopt((store.read(self.store)))
  self.retry_at_ms = self.problem and system.monotonic_ms() + RETRY_AFTER_MS or 0
  self.refreshing = nil
end

--- Rereads the login, and has it refreshed if that is due.
---@param unless async.Future ends the wait, though never the refresh
---@return string? problem why `access` will not be accepted
function Renewal:update(unless)
  self:adopt((store.read(self.store)))
  local is_due = self:left_ms() < self.due_ms and system.monotonic_ms() >= self.retry_at_ms
  if self.command and is_due and not self.refreshing then
    self.refreshing = async.spawn(self.refresh, self)
    local patience_ms = math.min(PATIENCE_MS, self:left_ms() - SPENT_MS) // 1
    if patience_ms > 0 then
      async.first(async.spawn(self.refreshing.within, self.refreshing, patience_ms), unless)
    end
  end
  if self.refreshing and self:left_ms() < SPENT_MS then
    async.first(self.refreshing, unless)
  end
  if self:left_ms() <= 0 and not unless.done then
    return ("the login has expired and was not refreshed: %s; %s"):format(
      self.problem or "the vendor gave no usable token",
      self.source.subscription.help
    )
  end
end

--- Until this is called, the login is only read.
---@param config agentrun.Configuration
function Renewal:enable(config)
  self.command, self.problem = refresh_command(config, self.source, self.store)
end

--- The same for an MCP server's login, which agentrun refreshes by itself.
---@param way mcp.Way
function Renewal:enable_oauth(way)
  self.command = { store = self.store, field = self.source.field, stale_sha256 = "", way = way }
end

--- From now on the present token counts as expired.
function Renewal:give_up_token()
  self.refused = self.access
end

---@param source agentrun.CredentialSource
---@param where agentrun.Store
---@param document any what the store holds now
---@param mask fun(secret: string)
---@return agentrun.Renewal
function renewal.new(source, where, document, mask)
  local self = setmetatable(
    { source = source, store = where, mask = mask, retry_at_ms = 0, due_ms = DUE_MS },
    Renewal
  )
  self:adopt(document)
  return self
end

return renewal
