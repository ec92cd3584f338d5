--- Has git write the patch. Both sides of each file go into a repository of our own, so no setting
--- or attribute of the project's has a say.
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local packs = require("agentrun.project.snapshot.packs")
local quote = require("agentrun.project.git.quote")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local patch = {}

local OWNER_EXECUTE = tonumber("100", 8)
local COMMIT = "commit refs/heads/%s\ncommitter - <-> 0 +0000\ndata 0\n"
local LFS_HEADER = "version https://git-lfs.github.com/spec/v1\n"

--- Nothing is kept, so nothing is worth packing well or flushing.
-- stylua: ignore
local IMPORT = {
  "-c", "core.compression=0", "-c", "core.fsync=none", "-c", "core.bigFileThreshold=1m",
  "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0",
}

--- One file's change.
---@class patch.File: project.Difference
---@field name string from the repository's root
---@field is_omitted? boolean the patch only marks it

---@class patch.LineCount
---@field added? integer neither is there for a binary file
---@field removed? integer

---@param entry project.Entry
---@return string
local function git_mode(entry)
  if entry.kind == "link" then
    return "120000"
  end
  return entry.mode & OWNER_EXECUTE ~= 0 and "100755" or "100644"
end

---@param stream file*
---@param name string
---@param entry project.Entry
---@param size integer
local function begin_file(stream, name, entry, size)
  need(stream:write(("M %s inline %s\ndata %d\n"):format(git_mode(entry), quote(name), size)))
end

--- `git apply` sees a file through the LFS filter, so the patch must start from its pointer.
---@param snapshot project.Snapshot
---@param content snapshot.Content
---@return string?
local function lfs_pointer(snapshot, content)
  local start = tables.merge(content, { size = math.min(content.size, #LFS_HEADER) })
  if content.size == 0 or snapshot.reader:read(start) == LFS_HEADER then
    return nil
  end
  local digest = need(tree.digest(snapshot.reader:open(content), content.size))
  return ("%soid sha256:%s\nsize %d\n"):format(LFS_HEADER, digest, content.size)
end

---@param stream file*
---@param file patch.File
---@param snapshot project.Snapshot
---@param disk project.Disk
local function write_old(stream, file, snapshot, disk)
  local before = assert(file.before)
  local content = assert(snapshot:content_of(before))
  local pointer = before.kind == "file"
    and snapshot.ignores:is_in_lfs(file.path)
    and lfs_pointer(snapshot, content)
  begin_file(stream, file.name, before, pointer and #pointer or content.size)
  if pointer then
    need(stream:write(pointer))
  else
    snapshot.reader:copy(content, stream, disk)
  end
end

---@param stream file*
---@param file patch.File
---@param disk project.Disk
local function write_new(stream, file, disk)
  local after = assert(file.after)
  if after.size < packs.LARGE_BYTES then
    local text = need(disk:read(file.path, packs.LARGE_BYTES))
    begin_file(stream, file.name, after, #text)
    need(stream:write(text))
    return
  end
  local from <close> = need(disk:open(file.path))
  begin_file(stream, file.name, after, after.size)
  need(packs.copy(from, stream, after.size, disk) == after.size, file.path .. " is being written")
end

---@param path string
---@param changed patch.File[]
---@param snapshot project.Snapshot
---@param disk project.Disk
local function write_stream(path, changed, snapshot, disk)
  local stream <close> = need(io.open(path, "wb"))
  need(stream:write(COMMIT:format("old")))
  for _, file in ipairs(changed) do
    if file.before then
      write_old(stream, file, snapshot, disk)
    end
  end
  need(stream:write("\n", COMMIT:format("new")))
  for _, file in ipairs(changed) do
    if file.after then
      write_new(stream, file, disk)
    end
  end
  need(stream:flush())
end

---@param changed patch.File[]
---@param snapshot project.Snapshot
---@param disk project.Disk
---@param context project.Context
---@param output string
---@return table<string, patch.LineCount> by name
local function run_git(changed, snapshot, disk, context, output)
  local hash = snapshot.repository and snapshot.repository.hash or "sha1"
  local blank = git.make_blank(context.store .. "/diff", hash)
  write_stream(blank .. "/stream", changed, snapshot, disk)
  local tools <close> = git.tools(context.open_box, { write = { blank } })
  tools:run(git.with_input(blank .. "/stream", git.command(blank, IMPORT)))
  local function diff(...)
    return git.command(blank, tables.concat({ "diff-tree", "-r", ... }, { "old", "new", "--" }))
  end
  local command = diff("--patch", "--binary")
  command.stdout_path = output
  local numbers, counts = tools:run_together({ diff("--numstat", "-z"), command })[1], {}
  for added, removed, name in numbers:gmatch("([%d-]+)\t([%d-]+)\t([^\0]*)\0") do
    counts[name] =
      { added = math.tointeger(tonumber(added)), removed = math.tointeger(tonumber(removed)) }
  end
  need(fs.remove_tree(blank))
  return counts
end

--- With no index line, `git apply` refuses this rather than skip it silently.
---@param file patch.File
---@return string
local function marker(file)
  local old, new = quote("a/" .. file.name), quote("b/" .. file.name)
  local mode = ""
  if not (file.before and file.after) then
    local entry = assert(file.before or file.after)
    mode = ("%s file mode %s\n"):format(file.after and "new" or "deleted", git_mode(entry))
  end
  local sides = { file.before and old or "/dev/null", file.after and new or "/dev/null" }
  return ("diff --git %s %s\n%sBinary files %s and %s differ\n"):format(
    old,
    new,
    mode,
    table.unpack(sides)
  )
end

--- Writes the patch to `output`. A file whose change git cannot express has no count.
---@param changed patch.File[]
---@param snapshot project.Snapshot
---@param disk project.Disk
---@param context project.Context
---@param output string
---@return table<string, patch.LineCount> by name
function patch.write(changed, snapshot, disk, context, output)
  os.remove(output)
  local whole = tables.collect(changed, function(file)
    return not file.is_omitted and file
  end)
  local counts = whole[1] and run_git(whole, snapshot, disk, context, output) or {}
  local text <close> = need(io.open(output, "ab"))
  for _, file in ipairs(changed) do
    if file.is_omitted then
      need(text:write(marker(file)))
    end
  end
  need(text:flush())
  return counts
end

return patch
