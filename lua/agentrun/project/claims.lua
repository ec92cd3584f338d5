--- Who works where. Each run that can change a workdir has a locked file in the state folder:
---
---   TOKEN.waiting, TOKEN.working, TOKEN.idle   who it is; the name says what it does
---   TOKEN.news                                 what other runs have changed while it was away
---   TOKEN.open                                 the folder of its record, if it takes company
---
--- No two work at once if the workdir of one is, or lies in, that of the other, unless the first
--- takes company and the second seeks it.
local exact_json = require("agentrun.project.exact_json")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local lock = require("agentrun.base.lock")
local marks = require("agentrun.project.marks")
local paths = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local claims = {}

--- The children of a killed run hold its locks for a moment longer.
claims.DYING_MS = 1000

local FOLDER = host.state_folder and paths.join(host.state_folder, "claims")

---@class project.Claimant
---@field who string such as "run ID"
---@field workdir string a real path
---@field pid? integer
---@field stem? string its files' path, without the ending

---@class project.Claim: project.Claimant
---@field state "waiting"|"working"|"idle"
---@field seeks_company? boolean
---@field company? { who: string, record_folder: string }[] those whom it found at work
---@field package file file*
local Claim = {}
Claim.__index = Claim

--- Those in one state whose workdirs overlap with this one. It clears away what the dead have left.
---@param workdir string
---@param state string
---@return project.Claimant[]
local function around(workdir, state)
  if not FOLDER then
    return {}
  end
  return tables.collect(fs.list(FOLDER) or {}, function(name)
    local token = name:match("^(%x+)%." .. state .. "$")
    if not token then
      return nil
    end
    local stem, holder = paths.join(FOLDER, token), lock.holder(paths.join(FOLDER, name))
    if holder == false then
      os.remove(paths.join(FOLDER, name))
      os.remove(stem .. ".news")
      os.remove(stem .. ".open")
    end
    local other = type(holder) == "string" and exact_json.decode(holder)
    return other
      and (paths.within(other.workdir, workdir) or paths.within(workdir, other.workdir))
      and tables.merge(other, { stem = stem })
  end)
end

--- Somebody who is changing this workdir now.
---@param workdir string
---@return project.Claimant?
function claims.worker_in(workdir)
  return around(workdir, "working")[1]
end

--- Whom a process waits for, before its first turn.
---@param pid integer
---@return project.Claimant?
function claims.awaited_by(pid)
  local waiter = tables.find(around("/", "waiting"), function(claimant)
    return claimant.pid == pid
  end)
  return waiter and claims.worker_in(waiter.workdir)
end

---@param other project.Claimant
---@return string
function claims.describe_wait(other)
  local text = "waiting for %s, which is working in %s; a run with --copy needs no wait"
  return text:format(other.who, other.workdir)
end

---@param state "waiting"|"working"|"idle"
---@return boolean
function Claim:become(state)
  if os.rename(self.stem .. "." .. self.state, self.stem .. "." .. state) then
    self.state = state
  end
  return self.state == state
end

--- Lets those who seek company work beside us.
---@param record_folder string
function Claim:take_company(record_folder)
  files.write_atomic(self.stem .. ".open", record_folder)
end

function Claim:refuse_company()
  os.remove(self.stem .. ".open")
end

--- One who is at work, and whom we cannot join.
---@package
---@return project.Claimant?
function Claim:obstacle()
  self.company = {}
  for _, other in ipairs(around(self.workdir, "working")) do
    local record_folder = self.seeks_company and files.read(other.stem .. ".open")
    if not record_folder then
      return other
    end
    table.insert(self.company, { who = other.who, record_folder = record_folder })
  end
end

--- Starts to work, unless another is in the way. It does not wait.
---@return boolean
---@return project.Claimant? other
function Claim:try()
  local other = self:obstacle()
  if other then
    return false, other
  end
  local gate <close> = lock.try(paths.join(assert(FOLDER), "gate"))
  if gate == false then
    return false
  end
  other = self:obstacle()
  if not (other or self:become("working")) then
    self.state = "working" -- The state folder has been removed, and nobody can see us any more.
  end
  return not other, other
end

--- Tells the conversations that are idle here what we have changed.
---@param find_changes fun(): project.Marks is called only if there is one
function Claim:tell_idle(find_changes)
  local line
  for _, other in ipairs(around(self.workdir, "idle")) do
    line = line or exact_json.encode({ who = self.who, marks = marks.to_list(find_changes()) })
    local news <close> = io.open(other.stem .. ".news", "ab")
    if news then
      news:write(line, "\n")
    end
  end
end

--- What other runs have told us since the last call: how each left a path.
---@return table<string, { who: string, mark: string }>
function Claim:take_news()
  local news = {}
  for line in (files.read(self.stem .. ".news") or ""):gmatch("[^\n]+") do
    local told = exact_json.decode(line) or { marks = {} }
    for _, pair in ipairs(told.marks) do
      news[pair[1]] = { who = told.who, mark = pair[2] }
    end
  end
  os.remove(self.stem .. ".news")
  return news
end

function Claim:close()
  if io.type(self.file) == "file" then
    os.remove(self.stem .. "." .. self.state)
    os.remove(self.stem .. ".news")
    self:refuse_company()
    self.file:close()
  end
end
Claim.__close = Claim.close

--- A claim that is still waiting.
---@param workdir string
---@param who string
---@return project.Claim?, string?
function claims.open(workdir, who)
  if not FOLDER then
    return nil, "there is no state folder"
  end
  local made, message = files.make_folders(FOLDER)
  if not made then
    return nil, message
  end
  around(workdir, "waiting")
  local stem = paths.join(FOLDER, system.random_hex(8))
  local file, failure = lock.create(
    stem .. ".waiting",
    exact_json.encode({ who = who, workdir = workdir, pid = system.pid })
  )
  local self = { who = who, workdir = workdir, stem = stem, state = "waiting", file = file }
  return file and setmetatable(self, Claim), failure
end

--- Keeps runs out of a workdir, unless one is in it. A full state folder is no obstacle.
---@param workdir string
---@param who string
---@return project.Claim?
---@return string? refusal
function claims.seize(workdir, who)
  local claim = claims.open(workdir, who)
  local other = claims.worker_in(workdir)
  local deadline_ms = system.monotonic_ms() + claims.DYING_MS
  if claim then
    lock.wait(function()
      local is_ours
      is_ours, other = claim:try()
      return is_ours or other ~= nil and system.monotonic_ms() >= deadline_ms
    end, nil, {})
  end
  if other then
    local refusal = "nothing was changed, because %s is working in %s; wait for it, or stop it"
    return claim, refusal:format(other.who, quote(workdir))
  end
  return claim
end

return claims
