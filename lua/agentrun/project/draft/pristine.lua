--- The files that are still as a draft's checkout wrote them. A snapshot need not hold those: git
--- writes them again, in the same way, from the user's objects and a copy of that checkout's index.
local alternates = require("agentrun.project.git.alternates")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local ignores = require("agentrun.project.ignores")
local listing = require("agentrun.project.listing")
local path = require("agentrun.base.path")
local snapshots = require("agentrun.project.snapshot")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local need = failure.need

local pristine = {}

local SECOND_NS = 1000000000
local MAX_LEARNED_BYTES = 64 << 20
local LOST = "the commit that the work began from cannot be read in %s (%s); fetch it again"

--- Plain data, so that it can outlive the run.
---@class draft.Origin
---@field root string the draft's
---@field of string the user's checkout
---@field folder string a blank repository with the index, which no agent sees
---@field hash core.HashName
---@field written_ns integer when git wrote that index

---@class draft.Pristine
---@field package origin draft.Origin
---@field package index core.Index
---@field package context project.Context
local Pristine = {}
Pristine.__index = Pristine

--- Call it straight after the checkout. Raises a failure.
---@param draft project.Draft
---@param folder string
---@param hash core.HashName
---@return draft.Origin
function pristine.note(draft, folder, hash)
  local name = draft.root .. "/.git/index"
  local status = need(fs.lstat(name))
  local index <close> = need(io.open(name, "rb"))
  need(files.write_atomic(git.make_blank(folder, hash) .. "/index", index))
  return {
    root = draft.root,
    of = draft.of,
    folder = files.resolve(folder),
    hash = hash,
    written_ns = status.modified_s * SECOND_NS + status.modified_fraction_ns,
  }
end

--- Raises a failure.
---@param origin draft.Origin
---@param context project.Context of the user's workdir
---@return draft.Pristine
function pristine.open(origin, context)
  local content = need(files.read(origin.folder .. "/index"))
  local index = need(tree.parse_index(content, origin.hash, origin.written_ns))
  return setmetatable({ origin = origin, index = index, context = context }, Pristine)
end

--- The entries of a listing, other than folders, that git cannot write again.
---@package
---@param folder string
---@param packed core.Listing
---@return core.Listing
function Pristine:others(folder, packed)
  local inner = path.relative(folder, self.origin.root)
  return inner and self.index:unconfirmed(inner == "." and "" or inner .. "/", packed) or packed
end

--- The names of the files in a folder that a snapshot has to hold; nil for all. Those include the
--- files of the rules, and any whose next change its stamp might not show.
---@param folder snapshot.Folder
---@param header snapshot.Header
---@return table<string, true>?
function Pristine:to_save(folder, header)
  if
    not (header.stamps_writes and snapshots.is_settled(folder.newest_ctime_ns, header.started_ns))
  then
    return nil
  end
  local names = {}
  for _, entry in ipairs(listing.entries(self:others(folder.path, folder.listing))) do
    names[entry.name] = true
  end
  for _, name in ipairs(ignores.READ_FILES) do
    names[name] = listing.may_hold(folder.listing, name) or nil
  end
  return names
end

--- For when the user's objects are gone: their checkout may still have the same files. git takes
--- one only if its id is that in the index.
---@package
---@param tools git.Tools
---@param names string[]
function Pristine:learn_from_checkout(tools, names)
  for _, name in ipairs(names) do
    local text = files.read_beneath(self.origin.of, name, MAX_LEARNED_BYTES)
    if text then
      tools:run(git.command(self.origin.folder, { "hash-object", "-w", "--stdin", stdin = text }))
    end
  end
end

--- Has git write files again, and gives the folder in which they lie.
---@package
---@param names string[] from the draft's root
---@return string
function Pristine:write(names)
  local blank, repository = self.origin.folder, self.context.repository
  local folder = blank .. "/files"
  need(files.make_folders(folder))
  local tools <close> = git.tools(self.context.open_box, { write = { blank } })
  -- stylua: ignore
  local command = git.command(blank, {
    "-C", folder, "--work-tree=.", "checkout-index", "--force", "-z", "--stdin",
    env = repository and alternates.borrowing(repository),
    stdin = table.concat(names, "\0") .. "\0",
  })
  if not tools:try(command) then
    self:learn_from_checkout(tools, names)
    local _, message = tools:try(command)
    need(not message, LOST:format(self.origin.of, message))
  end
  return folder
end

--- Gives the differences the old content that the snapshot lacks, and takes out the files that
--- were only touched.
---@param snapshot project.Snapshot
---@param disk project.Disk
---@param differences project.Difference[] is changed, and left in no order
function Pristine:amend(snapshot, disk, differences)
  local name_of = {}
  local names = tables.collect(differences, function(difference)
    local before = not difference.is_folder and difference.before
    if
      before
      and not before.content
      and self:others(assert(path.parent(difference.path)), before.stamp) == ""
    then
      name_of[difference] = path.relative(difference.path, self.origin.root)
    end
    return name_of[difference]
  end)
  local folder = names[1] and self:write(names)
  for position = #differences, 1, -1 do
    local difference = differences[position]
    local name, before, after = name_of[difference], difference.before, difference.after
    if folder and name and before then
      local content = { pack = path.join(folder, name), offset = 0, size = before.size }
      need((fs.lstat(content.pack) or {}).size == before.size, "git has lost the old " .. name)
      before.content = content
      local is_alike = after and after.mode == before.mode and after.size == before.size
      if is_alike and snapshot.reader:equals(content, disk, difference.path) then
        differences[position] = differences[#differences]
        differences[#differences] = nil
      end
    end
  end
end

return pristine
