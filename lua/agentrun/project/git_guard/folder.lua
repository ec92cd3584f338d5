-- Writes in a git folder as git does, under a lock and in one step, and through no link.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")

local folder = {}

--- Each holds the state of an unfinished operation.
folder.OPERATIONS = { "rebase-merge", "rebase-apply", "sequencer" }

local LOCK_TRIES, LOCK_PAUSE_MS = 40, 50

--- The user's editor runs git all the time, and holds a lock for a moment.
---@param root string
---@param name string
---@return file*
local function lock(root, name)
  for _ = 1, LOCK_TRIES do
    local file, message, code = fs.open_beneath(root, name .. ".lock", "w", files.ORDINARY_FILE)
    if code ~= fs.EEXIST then
      return (failure.need(file, ("cannot write %s/%s"):format(root, message)))
    end
    async.sleep(LOCK_PAUSE_MS)
  end
  return (
    failure.need(nil, ("%s/%s.lock exists; if no git is running, remove it"):format(root, name))
  )
end

---@param file file*
---@param content string|file*
---@param modified_s? integer
---@return true?, string?
local function fill(file, content, modified_s)
  if modified_s then
    local written, message = files.write_all(file, content)
    if written then
      written, message = file:flush()
    end
    if not written then
      file:close()
      return nil, message
    end
    fs.set_modified(file, modified_s)
    content = ""
  end
  return files.fill(file, content)
end

--- Makes a file that is not there yet, in a folder that nobody else uses.
---@param root string
---@param name string
---@param content string|file*
---@param modified_s? integer
function folder.create(root, name, content, modified_s)
  local file = failure.need(fs.open_beneath(root, name, "w", files.ORDINARY_FILE))
  failure.need(fill(file, content, modified_s))
end

---@param root string
---@param name string
---@param content string|file*|nil nil removes the file
---@param modified_s? integer
function folder.write(root, name, content, modified_s)
  if not content then
    fs.remove_beneath(root, name)
    return
  end
  local done, message = fill(lock(root, name), content, modified_s)
  if done then
    done, message = fs.rename_beneath(root, name .. ".lock", name)
  end
  if not done then
    fs.remove_beneath(root, name .. ".lock")
    failure.raise(failure.SYSTEM, "cannot write %s/%s: %s", root, name, files.cause(message))
  end
end

--- To git, even an empty folder is an operation under way.
---@param root string
---@param prefix string
function folder.remove_ended_operations(root, prefix)
  for _, name in ipairs(folder.OPERATIONS) do
    fs.remove_beneath(root, prefix .. name)
  end
end

return folder
