-- Where the agent works in the user's own git folder: puts back the refs, stashes, reflogs,
-- worktrees and settings that it has lost, and keeps what it has gained. Nothing tells who did it.

local checkout = require("agentrun.project.git_guard.checkout")
local folders = require("agentrun.project.git_guard.folder")
local metadata = require("agentrun.project.git_guard.metadata")
local path = require("agentrun.base.path")
local refs = require("agentrun.project.git_guard.refs")
local settings = require("agentrun.project.git_guard.settings")
local stores = require("agentrun.project.git_guard.store")
local tables = require("agentrun.base.tables")

local mend = {}

local STASH = "refs/stash"
local REASON = "agentrun: put back"

---@class git.Mending
---@field store git.Store
---@field before git.Part
---@field now git.Part
---@field arrivals git.Arrivals

--- A new ref may be in the way, as `wip/a` is of `wip`.
---@param mending git.Mending
---@param move git.Move
local function put_back(mending, move)
  local store, name = mending.store, stores.describe(move.ref)
  if store:move({ move }, REASON) then
    store:notice("%s was %s during the run; it is back", name, move.old and "moved" or "deleted")
  elseif store:missing({ move.id })[1] then
    table.insert(store.job.damaged, name)
  else
    store:keep_dropped(move.ref, move.id)
  end
end

---@param mending git.Mending
local function mend_refs(mending)
  local store = mending.store
  local before = mending.before.listed_refs or metadata.refs(mending.before)
  local now = mending.before.listed_refs and store:list_refs() or metadata.refs(mending.now)
  for _, ref in ipairs(tables.sorted_keys(before)) do
    local old, id = before[ref], now[ref]
    if id ~= old and ref ~= STASH and refs.is_users(ref) then
      if id and ref:find("^refs/tags/") then
        refs.divert(store, mending.arrivals, ref, id, "stays where you put it")
      end
      if not id or not ref:find("^refs/heads/") and not ref:find("^refs/notes/") then
        put_back(mending, { ref = ref, id = old, old = id })
      elseif not store:is_ancestor(old, id) then
        store:keep_dropped(ref, old)
      end
    end
  end
end

--- The earlier lines, then those that have been added. Nil if none was lost.
---@param before git.Part
---@param now git.Part
---@param ref string
---@return git.LogLine[]? lines
---@return git.LogLine[] lost
local function whole_log(before, now, ref)
  local old, new = metadata.log(before, ref), metadata.log(now, ref)
  local lost = metadata.lines_beyond(old, new, "key")
  return lost[1] and tables.concat(old, metadata.lines_beyond(new, old, "key")), lost
end

--- A line whose commit is gone would be an error to `git fsck`.
---@param store git.Store
---@param lines git.LogLine[]
---@return git.LogLine[]
local function with_objects(store, lines)
  local missing = store:missing(tables.collect(lines, function(line)
    return line.id
  end))
  local gone = tables.collect(missing, function(id)
    return { id = id }
  end)
  return metadata.lines_beyond(lines, gone, "id")
end

---@param git_dir string
---@param ref string
---@param lines git.LogLine[]
local function write_log(git_dir, ref, lines)
  local earlier = ("0"):rep(#lines[1].id)
  local written = tables.collect(lines, function(line)
    local text = ("%s %s\n"):format(earlier, line.key)
    earlier = line.id
    return text
  end)
  folders.write(git_dir, "logs/" .. ref, table.concat(written))
end

---@param mending git.Mending
local function mend_stashes(mending)
  local store, before, now = mending.store, mending.before, mending.now
  local lines, lost = whole_log(before, now, STASH)
  if not lines and (metadata.refs(now)[STASH] or not metadata.refs(before)[STASH]) then
    return
  end
  lines = with_objects(store, lines or metadata.log(now, STASH))
  if lines[1] then
    store:run({ "update-ref", "--no-deref", STASH, lines[#lines].id })
    write_log(store.git_dir, STASH, lines)
  end
  for _, line in ipairs(lost) do
    if metadata.lines_beyond({ line }, lines, "id")[1] then
      table.insert(store.job.damaged, ('the stash "%s"'):format(line.message))
    else
      store:notice('the stash "%s" was dropped during the run; it is back', line.message)
    end
  end
end

---@param store git.Store
---@param git_dir string
---@param before git.Part
---@param now git.Part
local function mend_logs(store, git_dir, before, now)
  for _, name in ipairs(metadata.differences(before, now)) do
    local ref = name:match("^logs/(.*)")
    local lines = ref and ref ~= STASH and refs.is_users(ref) and whole_log(before, now, ref)
    lines = lines and with_objects(store, lines)
    if ref and lines and lines[1] then
      write_log(git_dir, ref, lines)
    end
  end
end

---@param store git.Store
---@param git_dir string
---@param before git.Part
---@param now git.Part
local function mend_worktree(store, git_dir, before, now)
  if metadata.text(now, "HEAD") then
    return
  end
  local root = assert(path.parent(assert(path.parent(git_dir))))
  for name, entry in pairs(before.entries) do
    local content = not now.entries[name] and metadata.text(before, name)
    if content then
      folders.write(root, path.relative(git_dir, root) .. "/" .. name, content, entry.modified_s)
    end
  end
  store:notice("the worktree %s was removed during the run; git has it again", path.base(git_dir))
end

--- A commit that only a detached HEAD held.
---@param store git.Store
---@param before git.Part
---@param now git.Part
local function keep_detached(store, before, now)
  local _, old = checkout.head(before)
  local _, new = checkout.head(now)
  if old and old ~= new then
    store:keep_if_unreachable("HEAD", old, new)
  end
end

---@param before git.Metadata
---@param job git.Job
---@param arrivals git.Arrivals
function mend.run(before, job, arrivals)
  local now = metadata.read(before.folder, before)
  for _, prefix in ipairs(tables.sorted_keys(before.parts)) do
    local old, new, owner = before:part(prefix), now:part(prefix), metadata.owner(prefix)
    local is_changed = old.listed_refs or metadata.differences(old, new)[1]
    if is_changed and metadata.text(now:part(owner), "HEAD") then
      local store, git_dir =
        stores.new(job, before.folder, owner), path.absolute(prefix, before.folder)
      if owner == prefix then
        local mending = { store = store, before = old, now = new, arrivals = arrivals }
        mend_refs(mending)
        mend_stashes(mending)
        settings.put_back(store, old, new)
      else
        mend_worktree(store, git_dir, old, new)
      end
      if now.parts[prefix] then
        keep_detached(store, old, new)
        mend_logs(store, git_dir, old, new)
      end
    end
  end
end

return mend
