-- Keeps a draft's changes in the run's record as one commit.

local failure = require("agentrun.base.failure")
local path = require("agentrun.base.path")
local tables = require("agentrun.base.tables")

local single_commit = {}

local CHUNK_BYTES = 256 << 10

---@class branch.Terms
---@field site branch.Site
---@field store string which holds the stage
---@field start string the tree or commit that the agent found
---@field was_ignored string[] the user's files and folders, before the setup could change the rules
---@field message string

--- Raises a failure.
---@param stage branch.Stage
---@param terms branch.Terms
---@param measured project.Changes which hold no leak
---@param redactor agentrun.Redactor
---@return string tree
function single_commit.keep(stage, terms, measured, redactor)
  local was_ignored = tables.set(terms.was_ignored)
  local names = tables.collect(measured.differences, function(file)
    local name = (file --[[@as patch.File]]).name
    local is_private = file.before and file.after and path.is_listed(name, was_ignored)
    failure.need(not is_private, name .. " was ignored until the setup ran; keep it ignored")
    return name
  end)
  for _, name in ipairs(measured.omitted) do
    local file <close> = stage:open_file(name)
    local has_secret = file and redactor:finds_in(file:lines(CHUNK_BYTES))
    failure.need(not has_secret, name .. " holds a secret of this run")
  end
  local tree = stage:tree_with(terms.start, names)
  local is_changed = tree ~= stage:ask({ "rev-parse", stage.parent .. "^{tree}" }):match("%x+")
  stage:keep({ is_changed and { tree = tree, message = terms.message } or nil }, false)
  return tree
end

return single_commit
