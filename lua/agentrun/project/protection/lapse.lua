-- Notices when the host replaces a hidden or protected path, as an editor's save does. The kernel
-- then drops the sandbox's mount on it. Mounting it again would not do: the agent may have written
-- to the new file, or to the editor's draft of it, and nothing tells its bytes from the user's.

local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local loop = require("agentrun.core.loop")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local lapse = {}

--- For what inotify does not tell: a folder further up that is renamed, or another machine's write.
local POLL_MS = 200

---@class lapse.Watch
---@field private before table<string, core.Status> by path
---@field private box? agentrun.Box
---@field private on_lapse? fun(name: string)
---@field private descriptor? integer
---@field private folders table<integer, string> by inotify's number
---@field private timer? core.Watch
---@field private reader? core.Watch
local Watch = {}
Watch.__index = Watch

--- What a mount hides, and the links to it: `sed -i` puts a copy of the file in a link's place.
---@param plan agentrun.Plan
---@return string[]
local function hidden_paths(plan)
  local found = {}
  for _, name in ipairs(plan.denied) do
    local real = fs.realpath(name)
    local rule = real and plan.rules:governing(real)
    if rule and rule.intent == "hide" and rule.path == real then
      table.insert(found, real)
    end
    local link = path.join(files.resolve(path.parent(name) or "/"), path.base(name))
    if fs.readlink(link) and plan.rules:shows(link) then
      table.insert(found, link)
    end
  end
  return found
end

--- Call it before the sandbox opens, so that no replacement falls between the two.
---@param plan agentrun.Plan
---@param is_exempt fun(name: string): boolean for a protected path that need not be watched
---@return lapse.Watch
function lapse.note(plan, is_exempt)
  ---@type string[]
  local protected = tables.collect(plan.rules:list(), function(rule)
    return rule.intent == "protect" and not is_exempt(rule.path) and rule.path
  end)
  local before = {}
  for _, name in ipairs(tables.concat(protected, hidden_paths(plan))) do
    before[name] = fs.lstat(name)
  end
  return setmetatable({ before = before, folders = {} }, Watch)
end

---@private
---@param name string
---@param has_left? boolean its entry is known to have gone; the new file may have the same inode
---@return boolean
function Watch:is_replaced(name, has_left)
  local before, now = self.before[name], fs.lstat(name)
  if before.type == "link" then
    return now ~= nil and now.type ~= "link"
  end
  return has_left or not now or now.inode ~= before.inode
end

---@private
---@return string?
function Watch:notified()
  while true do
    local events, at = self.descriptor and fd.read(self.descriptor), 1
    if not events then
      return nil
    end
    while at <= #events do
      local number, _, _, padded, following = string.unpack("=i4I4I4s4", events, at)
      local name = path.join(self.folders[number] or "", padded:match("^[^\0]*"))
      if self.before[name] and self:is_replaced(name, true) then
        return name
      end
      at = following
    end
  end
end

---@private
---@param name? string
function Watch:report(name)
  local on_lapse = self.on_lapse
  if name and on_lapse then
    self:stop()
    on_lapse(name)
  end
end

---@private
function Watch:look()
  self:report(self:notified() or tables.find(tables.sorted_keys(self.before), function(name)
    return self:is_replaced(name)
  end))
end

---@private
function Watch:listen()
  self.reader = self.on_lapse
    and self.descriptor
    and loop.readable(self.descriptor, function()
      if not self.box.is_over then
        self:report(self:notified())
        self:listen()
      end
    end)
end

--- Calls back once, for the first path that is replaced while the box is open.
---@param box agentrun.Box
---@param on_lapse fun(name: string)
function Watch:start(box, on_lapse)
  local folders = {}
  for name in pairs(self.before) do
    local folder = path.parent(name) or "/"
    if box.lapses_in and box.lapses_in(folder) then
      folders[folder] = true
    else
      self.before[name] = nil
    end
  end
  if not next(folders) then
    return
  end
  self.box, self.on_lapse = box, on_lapse
  local descriptor, numbered = fd.watch("entries", tables.sorted_keys(folders))
  self.descriptor, self.folders = descriptor, numbered or {}
  self:listen()
  self.timer = loop.timer(POLL_MS, function()
    if not box.is_over then
      self:look()
    end
  end, true)
  self:look()
end

--- Looks once more, and for the last time if the box is over. Closing is quick only a while later.
function Watch:audit()
  if not self.on_lapse then
    return self:close()
  end
  self:look()
  if self.box.is_over then
    self:stop()
  end
end

---@private
function Watch:stop()
  for _, watch in pairs({ self.timer, self.reader }) do
    watch:close()
  end
  if self.descriptor then
    fd.unwatch(self.descriptor, self.folders)
  end
  self.timer, self.reader, self.on_lapse, self.folders = nil, nil, nil, {}
end

function Watch:close()
  self:stop()
  if self.descriptor then
    fd.close(self.descriptor)
  end
  self.descriptor = nil
end

return lapse
