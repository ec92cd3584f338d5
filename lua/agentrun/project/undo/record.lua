--- What `agentrun undo` needs, in the folder `undo` of a run's record:
---
---   record.json   the record below
---   snapshot/     the project before the agent
---   git/          git's folders just before the agent's commits arrived, if the user changed them
---   journal       the reflogs that the sandbox has added to, where it shares the user's git folder
---   beside        the runs that worked in the workdir at the same time, one on each line
---   joined        the ids of those among them that were there first
---   repaired      is there if an audit has taken back what was written to a protected path
---   kept-*/       what an undo or a redo has taken away
---   next.json     the record that an undo or a redo under way will leave
---   only-copy     is there while some file has no other copy than this
---
--- An undo turns the record round, so that a redo is the undo of the undo.
local exact_json = require("agentrun.project.exact_json")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local paths = require("agentrun.base.path")
local versions = require("agentrun.base.record")

local read_version_1 = lazy_require("agentrun.project.undo.version_1")

local need = failure.need

local records = {}

records.VERSION = 2
records.NAME, records.NEXT = "record.json", "next.json"
records.SNAPSHOT, records.GIT, records.JOURNAL = "snapshot", "git", "journal"

local ONLY_COPY = "only-copy"

--- A file, link or folder at one time. Only `mode` is always known.
---@class undo.State
---@field mode integer
---@field size? integer
---@field inode? integer
---@field mtime_ns? integer
---@field ctime_ns? integer
---@field owner? integer
---@field attributes? string extended ones and ACLs, as core.Folder packs them
---@field content? snapshot.Content
---@field digest? string SHA-256 of the content
---@field staged? string of an index, a digest of what is staged

--- What becomes of a step whose path has changed again since:
---
---   file, index   it forbids the undo
---   ignored       it is taken back all the same
---   git           one of git's own files, which then stays
---   object        is put back whatever is there, and is never removed
---   mode          only the mode is put back
---   whole         a new folder that goes with all that is in it, since a tool can make it again
---@alias undo.Role "file"|"index"|"ignored"|"git"|"object"|"mode"|"whole"

---@class undo.Step
---@field path string
---@field role undo.Role
---@field is_folder? true
---@field before? undo.State
---@field after? undo.State
---@field hash? core.HashName of an index
---@field twin? string another name of the file that comes back, which still has it

---@class undo.Ref
---@field folder string the git folder that holds it
---@field name string
---@field before? string
---@field after? string
---@field is_checked_out? true if it has moved again, that forbids the undo
---@field is_forced? boolean in a plan: whether it has

---@class undo.Repository: agentrun.Repository
---@field before git.Head
---@field after git.Head
---@field pack? string objects to unpack first

--- What has changed, and cannot be put back.
---@class undo.Unsaved
---@field path string
---@field why string
---@field remedy? string what the user must do; a cache needs nothing

---@class undo.Record
---@field version integer
---@field workdir string
---@field git_base? string the snapshot that git's folders are compared with; none while the agent
--- has had no way to them
---@field steps? undo.Step[] sorted by path; none until the run has ended
---@field refs? undo.Ref[]
---@field repositories? undo.Repository[] those whose files, HEAD or index changed
---@field unsaved? undo.Unsaved[]
---@field doubts? string[][] the marks of what changed between a conversation's turns
---@field left? string[][] the marks of its changes, if it ended between turns
---@field closed? string[] the paths under which the agent could write nothing
---@field merged_head? string the commit at HEAD once the agent's work with git had arrived
---@field others? undo.Others
---@field is_undone? boolean the steps then lead back to the run's changes

---@param run_folder string
---@return string
function records.folder(run_folder)
  return paths.join(run_folder, "undo")
end

--- On disk a pack's path starts from the record's folder, so that the history can be moved.
---@param record undo.Record
---@param move fun(pack: string): string
local function move_packs(record, move)
  local seen = {}
  local function visit(state)
    local content = state and state.content
    if content and not seen[content] then
      seen[content], content.pack = true, move(content.pack)
    end
  end
  for _, step in ipairs(record.steps or {}) do
    visit(step.before)
    visit(step.after)
  end
end

---@param record undo.Record
---@param folder string a real path
local function anchor_packs(record, folder)
  move_packs(record, function(pack)
    return folder .. "/" .. pack
  end)
end

---@param record undo.Record
---@param folder string a real path
---@return string
function records.encode(record, folder)
  move_packs(record, function(pack)
    return pack:sub(#folder + 2)
  end)
  local text = exact_json.encode(record) .. "\n"
  anchor_packs(record, folder)
  return text
end

---@param folder string a real path
---@param record undo.Record
function records.write(folder, record)
  need(files.write_atomic(paths.join(folder, records.NAME), records.encode(record, folder)))
end

---@param folder string a real path
---@param name? string
---@return undo.Record? record nil if there is none
function records.read(folder, name)
  name = paths.join(folder, name or records.NAME)
  local text = files.read(name)
  if not text then
    return nil
  end
  local record = need(exact_json.decode(text), name .. " is damaged")
  need(versions.check(name, record.version, records.VERSION))
  if record.version == 1 then
    return read_version_1(record, folder)
  end
  anchor_packs(record, folder)
  return record
end

---@param folder string
---@param is_only_copy boolean
function records.mark_only_copy(folder, is_only_copy)
  if is_only_copy then
    need(files.write_atomic(paths.join(folder, ONLY_COPY), ""))
  else
    os.remove(paths.join(folder, ONLY_COPY))
  end
end

--- Whether removing a run's record might take the only copy of a file. Version 1 has no mark, but
--- numbers the files that it saved.
---@param run_folder string
---@return boolean
function records.holds_only_copy(run_folder)
  local folder = records.folder(run_folder)
  for _, name in ipairs({ ONLY_COPY, "1", "changes.patch" }) do
    if fs.lstat(paths.join(folder, name)) then
      return true
    end
  end
  return false
end

return records
