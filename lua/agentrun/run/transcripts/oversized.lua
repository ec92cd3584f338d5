-- Keeps a transcript that is too large to save from going with the run's temp folder. Its files get
-- new names in a temp folder that stays, which takes no room and no time.

local disks = require("agentrun.project.disk")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local path = require("agentrun.base.path")
local scratches = require("agentrun.base.scratch")
local tree = require("agentrun.core.tree")

local need = failure.need

---@param top string the runtime's private folder
---@param names string[] the transcript's files in it
---@param project string its root
---@param record_folder? string they stay for as long as this does, or else for good
---@return string? folder where they are now
---@return string? message
return function(top, names, project, record_folder)
  return failure.attempt("keep its files", function()
    local scratch <close> = need(scratches.create(project))
    local disk <close> = disks.open({})
    local kept = need(scratch:folder("session"))
    for _, name in ipairs(names) do
      local folder = assert(path.parent(path.join(kept, name)))
      need(files.make_folders(folder))
      local to <close> = need(tree.open(folder))
      disk:call("hard_link", path.join(top, name), to, path.base(name))
    end
    if record_folder then
      scratch:keep_with(record_folder)
    else
      scratch:keep()
    end
    return kept
  end)
end
