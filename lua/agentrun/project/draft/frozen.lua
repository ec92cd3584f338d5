--- A draft in which nobody works. Other processes make theirs from it, and so all start from one
--- tree, whatever happens to the user's meanwhile.
local path = require("agentrun.base.path")
local record = require("agentrun.base.record")
local tables = require("agentrun.base.tables")

local frozen = {}

local VERSION = 1

--- Writes down what it takes to be another draft's parent.
---@param draft project.Draft
---@param name string
---@return true?, string?
function frozen.write(draft, name)
  return record.write(name, {
    version = VERSION,
    of = draft.of,
    root = draft.root,
    workdir = draft.workdir,
    overlaid = draft.overlaid,
    former_roots = { draft.of },
    git = { lenders = draft.git.lenders, own = draft.git.own, sealed_off = draft.git.sealed_off },
  })
end

---@param name string
---@return project.Draft? parent it serves as nothing else
---@return string?
function frozen.read(name)
  local parent, message = record.read(name, VERSION)
  return parent, message
end

--- Makes a selection from the user's project one from the frozen draft.
---@param parent project.Draft
---@param selection draft.Selection
---@return draft.Selection
function frozen.selection(parent, selection)
  return {
    parent = parent,
    named = tables.collect(selection.named or {}, function(name)
      local inside = path.relative(name, parent.of)
      return inside and path.absolute(inside, parent.root)
    end),
    -- What was worth an overlay has one already.
    copies = function()
      return true
    end,
  }
end

return frozen
