--- Makes a draft of the original, plus a part of the agent's work and other files.
local drafts = require("agentrun.project.draft")
local failure = require("agentrun.base.failure")
local fs = require("agentrun.core.fs")
local ignores = require("agentrun.project.ignores")
local layers = require("agentrun.project.original.layers")
local overlaid = require("agentrun.project.draft.overlaid")
local path = require("agentrun.base.path")
local repositories = require("agentrun.project.git.repository")
local tables = require("agentrun.base.tables")
local uppers = require("agentrun.project.original.uppers")
local working_tree = require("agentrun.project.draft.working_tree")

local LOST = "%s was changed, and its folder holds over %d GiB, too much to have kept a copy; "
  .. "make that folder read-only with --protect, or use --copy"

---@class original.Mix
---@field delivery? original.Delivery
---@field kept original.Change[] those of its changes to apply
---@field over original.Judged files to lay over the result
---@field pause fun() as in a project.Context

--- Copies each overlaid folder whose lower one holds something that the draft must not show.
---@param original project.Original
---@param draft project.Draft
---@param mix original.Mix
local function fill_overlays(original, draft, mix)
  local is_kept, unwanted = tables.set(mix.kept), {}
  for _, change in ipairs(mix.delivery and mix.delivery.changes or {}) do
    local name = path.absolute(change.path, original.live)
    local lender = not is_kept[change] and original:lender_of(name)
    if lender and change.kind ~= "added" and not name:find("/__pycache__/", 1, true) then
      failure.raise(failure.SYSTEM, LOST, change.path, working_tree.HUGE_BYTES >> 30)
    elseif lender then
      table.insert(unwanted, name)
    elseif is_kept[change] and change.kind == "deleted" then
      unwanted[#unwanted + 1] = uppers.below(original.inherited, name)
    end
  end
  draft.overlaid = tables.collect(draft.overlaid, function(folder)
    local is_affected = tables.find(unwanted, function(name)
      return path.within(name, folder.lower)
    end)
    if not is_affected then
      return folder
    end
    overlaid.fill(folder, draft.copier, tables.set(unwanted))
    return nil
  end)
end

--- Removes a file, and the folders that the agent removed with it.
---@param layer original.Layer
---@param name string
---@param live string
local function delete(layer, name, live)
  layer:remove(name)
  local folder = name:match("^(.*)/")
  while
    folder
    and not fs.lstat(path.join(live, folder))
    and fs.remove_beneath(layer.root, folder)
  do
    folder = folder:match("^(.*)/")
  end
end

---@param original project.Original
---@param draft project.Draft
---@param mix original.Mix
local function apply(original, draft, mix)
  local delivery, live = mix.delivery, original.live
  local layer <close> = layers.open(draft.workdir)
  for _, change in ipairs(mix.kept) do
    if change.kind == "deleted" then
      delete(layer, change.path, live)
    end
  end
  for _, change in ipairs(mix.kept) do
    local name = change.path:gsub("/$", "")
    if change.kind ~= "deleted" and not original:lender_of(path.join(live, name)) then
      layer:put(change.ignored and live or assert(delivery).folder, name, draft.copier)
    end
  end
  -- Whichever side a cache comes from, it may have been built from the other side's file.
  for _, change in ipairs(delivery and delivery.changes or {}) do
    if not change.ignored then
      layer:touch(change.path, assert(delivery).versions[change])
    end
  end
  for _, name in ipairs(tables.sorted_keys(mix.over)) do
    layer:put_fresh(mix.over[name], name, draft.copier)
  end
end

--- Raises a failure.
---@param original project.Original
---@param folder string an empty one of ours
---@param mix original.Mix
---@return project.Draft
---@return original.Judged
return function(original, folder, mix)
  local root, parent = original.root, original.draft
  local written = tables.concat(
    tables.sorted_keys(mix.over),
    tables.collect(mix.kept, function(change)
      return change.path
    end)
  )
  local named = tables.collect(written, function(name)
    return path.absolute(name, root)
  end)
  local source = original.selection.parent and original.selection.parent.root or parent.of
  for _, name in ipairs(original.selection.named or {}) do
    local inside = path.relative(name, source)
    named[#named + 1] = inside and path.absolute(inside, parent.root)
  end
  local context = tables.merge(original.context, { workdir = root, pause = mix.pause })
  context.repository = original.context.repository and repositories.find(root)
  context.on_copied = nil

  -- A check may remove a build's folder, and nothing can remove an overlay.
  local function copies(name)
    return not ignores.holds_packages(name)
  end
  local draft = drafts.make(context, folder, { parent = parent, named = named, copies = copies })
  fill_overlays(original, draft, mix)
  apply(original, draft, mix)
  local judged = original:judged(mix.kept, mix.delivery and mix.delivery.folder)
  return draft, tables.merge(judged, mix.over)
end
