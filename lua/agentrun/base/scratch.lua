-- A run's temp folder. Its lock shows that the run is alive, so a later run can sweep a dead one's.

local child = require("agentrun.core.child")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local path = require("agentrun.base.path")
local system = require("agentrun.core.system")

local scratch = {}

local RANDOM_BYTES = 6
local NAME_PATTERN = "^agentrun%-" .. ("%x"):rep(2 * RANDOM_BYTES) .. "$"
local LOCK, KEEP = "lock", "keep"

--- A folder without a lock may still be in the making.
local SETTLED_AFTER_S = 60

--- Removing more files than this takes long enough to be felt.
local BULKY_FILES = 1000

---@class agentrun.Scratch
---@field path string
---@field private is_bulky? boolean
---@field private lock file*
---@field private kept? boolean
---@field private remover? core.Child
local Scratch = {}
Scratch.__index = Scratch

---@param folder string
---@return boolean
local function is_abandoned(folder)
  local status = fs.lstat(folder)
  if not status or status.type ~= "directory" or status.uid ~= system.uid then
    return false
  end
  local lock <close> = fs.open_beneath(folder, LOCK)
  if lock then
    return fs.try_lock(lock) and not fs.stat(path.join(folder, KEEP))
  end
  return os.time() - status.modified_s > SETTLED_AFTER_S
end

---@param base string
local function sweep(base)
  for _, name in ipairs(fs.list(base) or {}) do
    if name:find(NAME_PATTERN) and is_abandoned(path.join(base, name)) then
      fs.remove_tree(path.join(base, name))
    end
  end
end

--- Nothing of ours may lie in the workdir, where the agent could change it.
---@param workdir string
---@return string?, string?
local function choose_base(workdir)
  local chosen = host.env.TMPDIR ~= "" and host.env.TMPDIR or "/tmp"
  if not files.is_folder(chosen) then
    return nil, ("the temp folder %s does not exist; set TMPDIR to one that does"):format(chosen)
  end
  -- The default of macOS is so long that no unix socket's name would fit below it.
  chosen = chosen:find("^/var/folders/") and "/tmp" or chosen
  for _, candidate in ipairs({ chosen, "/tmp", "/var/tmp" }) do
    local base = fs.realpath(candidate)
    if base and not path.within(base, workdir) then
      return base
    end
  end
  return fs.realpath(chosen)
end

---@param workdir string
---@return agentrun.Scratch?, string?
function scratch.create(workdir)
  local base, message = choose_base(workdir)
  if not base then
    return nil, message
  end
  sweep(base)
  local folder = path.join(base, "agentrun-" .. system.random_hex(RANDOM_BYTES))
  local made, failure = fs.mkdir(folder)
  local lock
  if made then
    lock, failure = fs.open_beneath(folder, LOCK .. ".new", "w")
  end
  if not lock then
    fs.remove_tree(folder)
    return nil, ("cannot create a temp folder: %s; set TMPDIR to a writable one"):format(failure)
  end
  fs.try_lock(lock)
  os.rename(path.join(folder, LOCK .. ".new"), path.join(folder, LOCK))
  return (setmetatable({ path = folder, lock = lock }, Scratch))
end

--- Takes over a folder that has outlived its run. It stays unless `release` is called.
---@param folder string
---@return agentrun.Scratch|false? scratch false while another process has it, and nil if it is gone
function scratch.reclaim(folder)
  local status = fs.lstat(folder)
  local is_ours = status and status.type == "directory" and status.uid == system.uid
  local lock = is_ours and fs.open_beneath(folder, LOCK)
  if lock and not fs.try_lock(lock) then
    lock:close()
    return false
  end
  return lock and setmetatable({ path = folder, lock = lock, kept = true }, Scratch) or nil
end

--- Has a reclaimed folder removed when it is closed, unless it was left for the user to look at.
function Scratch:release()
  self.kept, self.is_bulky = files.is_file(path.join(self.path, KEEP)), true
end

--- Makes a folder inside.
---@param name string
---@return string?, string?
function Scratch:folder(name)
  local folder = path.join(self.path, name)
  local made, message = fs.mkdir(folder)
  return made and folder, message and "cannot create " .. message
end

--- Notes what has been put inside, so that nobody waits for the removal of much.
---@param count integer
function Scratch:holds_files(count)
  self.is_bulky = self.is_bulky or count > BULKY_FILES
end

--- Leaves the folder for the user to look at.
function Scratch:keep()
  self.kept = true
  files.write_atomic(path.join(self.path, KEEP), "")
end

--- If we are killed, no sweep takes the folder for as long as that file is there.
---@param name string
function Scratch:outlive_kill_with(name)
  fs.symlink(name, path.join(self.path, KEEP))
end

--- Leaves the folder for as long as that file is there.
---@param name string
function Scratch:keep_with(name)
  self.kept = true
  self:outlive_kill_with(name)
end

--- A helper that removes it shares the lock, so that no sweep does the same work meanwhile.
function Scratch:clear()
  if self.is_bulky and not (self.kept or self.remover) then
    self.remover = child.start({
      arguments = { "__remove", self.path },
      folder = "/",
      stdin = fs.descriptor(self.lock),
      is_detached = true,
    })
  end
  if not (self.kept or self.remover) then
    fs.remove_tree(self.path)
  end
end

function Scratch:close()
  self:clear()
  self.lock:close()
end
Scratch.__close = Scratch.close

return scratch
