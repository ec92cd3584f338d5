--- Finds the other names of the files that a run has unlinked or replaced, so that they can come
--- back as hard links.
local listing = require("agentrun.project.listing")
local snapshots = require("agentrun.project.snapshot")
local states = require("agentrun.project.undo.state")

---@param entry project.Entry as it was
---@param now project.Entry?
---@return boolean
local function is_untouched(entry, now)
  return now ~= nil
    and now.inode == entry.inode
    and now.mode == entry.mode
    and now.size == entry.size
    and now.mtime_ns == entry.mtime_ns
end

--- Sets the `twin` of each step that has one.
---@param steps undo.Step[]
---@param snapshot_folder string
---@param disk project.Disk
return function(steps, snapshot_folder, disk)
  local is_step, is_unlinked, twins = {}, {}, {}
  for _, step in ipairs(steps) do
    local inode = step.role ~= "object" and not step.is_folder and (step.before or {}).inode
    is_step[step.path] = true
    if inode and inode ~= (step.after or {}).inode and not step.path:find("/%.git/") then
      is_unlinked[inode] = true
    end
  end
  if not next(is_unlinked) then
    return
  end
  local snapshot <close> = snapshots.open(snapshot_folder)
  for folder in pairs(snapshot.nodes) do
    local packed = snapshots.NODE:unpack(assert(snapshot:node(folder)))
    for _, entry in ipairs(listing.entries(packed)) do
      local path = is_unlinked[entry.inode] and folder .. "/" .. entry.name
      if path and not is_step[path] and is_untouched(entry, disk:entry(path)) then
        twins[assert(states.identity(entry))] = path
      end
    end
  end
  for _, step in ipairs(steps) do
    step.twin = step.before and twins[states.identity(step.before)]
  end
end
