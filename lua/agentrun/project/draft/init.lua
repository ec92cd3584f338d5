--- A draft: a private, writable view of the project. It lies in a folder of ours, which a sandbox
--- that can mount shows at the project's own path. A run may make any number.
local clean = require("agentrun.project.draft.clean")
local copiers = require("agentrun.project.draft.copier")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git_folders = require("agentrun.project.draft.git_folders")
local overlaid = require("agentrun.project.draft.overlaid")
local path = require("agentrun.base.path")
local relocate = require("agentrun.project.draft.relocate")
local revisions = require("agentrun.project.draft.revision")
local tables = require("agentrun.base.tables")
local working_tree = require("agentrun.project.draft.working_tree")

local drafts = {}

---@class project.Draft
---@field of string the folder of the user's that it stands for
---@field root string where it lies on the host
---@field workdir string the root, or the folder in it that stands for the workdir
---@field copier draft.Copier
---@field git draft.GitFolders
---@field overlaid draft.Overlaid[] large ignored folders that are not copied
---@field origin? draft.Origin if it is a checkout of a commit
---@field on_copied? fun(files: integer) hears how many it holds
---@field package outside string holds what a sandbox must show beside it
---@field package folder string holds all of it
---@field package lent table<string, string> as in a sandbox.Move
---@field package former_roots string[] the paths by which its files may name the project
---@field package is_moved? boolean known once a sandbox is open
local Draft = {}
Draft.__index = Draft

--- Copies the large folders that get no overlay.
---@package
---@param can_overlay fun(lower: string): boolean
function Draft:fill(can_overlay)
  local copier <close> = self.copier
  self.overlaid = tables.collect(self.overlaid, function(folder)
    if can_overlay(folder.lower) then
      return folder
    end
    overlaid.fill(folder, copier)
    return nil
  end)
end

--- What it asks of a sandbox that can mount. Call it before each one opens.
---@param can_overlay fun(lower: string): boolean is asked before the first, if there is a need
---@return sandbox.Move?, string?
function Draft:move(can_overlay)
  return failure.attempt("copy the workdir", function()
    if self.is_moved == nil then
      self:fill(can_overlay)
    end
    local overlays = {}
    for _, folder in ipairs(self.overlaid) do
      overlays[overlaid.locate(folder)] = folder.lower
    end
    local work = path.join(self.folder, "work")
    return { from = self.root, to = self.of, lent = self.lent, overlays = overlays, work = work }
  end)
end

--- What any sandbox must show beside it, for git's sake.
---@param denied string[] the user's paths that are hidden
---@return string[]
function Draft:lenders(denied)
  local shown = tables.collect(tables.sorted_keys(self.lent), function(place)
    local is_denied = tables.find(denied, function(name)
      return path.within(self.lent[place], name)
    end)
    return not is_denied and self.lent[place] or nil
  end)
  return tables.concat(shown, { self.outside })
end

--- Does what a sandbox could not do for it. Call it when one is open, before the first command.
---@param box agentrun.Box
---@param path_holders string[] globs for the draft's files that may hold the project's path
---@return true?, string?
function Draft:settle(box, path_holders)
  if self.is_moved ~= nil then
    return true
  end
  self.is_moved = box.move ~= nil
  local settled, message = failure.attempt("copy the workdir", function()
    if not box.move then
      self:fill(function()
        return false
      end)
      for _, former in ipairs(self.former_roots) do
        relocate.links(self.copier.links, former, self.root)
        relocate.files(path_holders, former, self.root)
      end
    end
    return true
  end)
  if self.on_copied then
    self.on_copied(self.copier.files)
  end
  return settled, message
end

--- A text with the paths that commands see, in place of the draft's on the host.
---@param text string
---@return string
function Draft:as_shown(text)
  return self.is_moved and relocate.text(text, self.root, self.of) or text
end

--- Where the path could not be kept, leads the variables that name the project to the draft.
---@param environment agentrun.Environment
function Draft:translate_variables(environment)
  local sets = { environment.variables, environment.operator, environment.trusted }
  for _, variables in ipairs(self.is_moved and {} or sets) do
    for name, value in pairs(variables) do
      variables[name] = relocate.text(value, self.of, self.root)
    end
  end
end

---@param context project.Context
---@param folder string
---@param of string
---@param parent? project.Draft
---@return project.Draft
local function new(context, folder, of, parent)
  local root = path.join(files.resolve(folder), "files/" .. path.base(of))
  if path.within(root, of) then
    local problem = "the copy would lie inside %s; set TMPDIR to a folder outside it"
    failure.raise(failure.SYSTEM, problem, of)
  end
  failure.need(files.make_folders(root, files.ORDINARY_FOLDER))
  local copier = copiers.new(context)
  local git = git_folders.new(context, copier, parent and parent.git)
  return setmetatable({
    of = of,
    folder = files.resolve(folder),
    root = root,
    workdir = root,
    copier = copier,
    git = git,
    outside = path.join(files.resolve(folder), "lfs"),
    overlaid = {},
    former_roots = parent and tables.concat(parent.former_roots, { parent.root }) or { of },
    lent = {},
  }, Draft)
end

--- A draft of the workdir and the rest of its repository. Raises a failure.
---@param context project.Context
---@param folder string
---@param selection draft.Selection
---@return project.Draft
function drafts.make(context, folder, selection)
  local parent = selection.parent
  local source = parent and parent.root or (context.repository or { root = context.workdir }).root
  local self = new(context, folder, parent and parent.of or source, parent)
  local _ <close> = self.copier
  local inner = assert(path.relative(context.workdir, source))
  self.workdir = path.absolute(inner, self.root)
  if selection.revision then
    revisions.write(context, self, selection.revision, selection.is_sealed)
  else
    working_tree.copy_all(context, self, selection)
  end
  if fs.realpath(self.workdir) ~= self.workdir or not files.is_folder(self.workdir) then
    failure.raise(failure.SYSTEM, "%s has no folder %s", selection.revision or "the copy", inner)
  end
  if selection.revision then
    working_tree.copy_ignored(context, self, selection)
  end
  for _, lent in ipairs(parent and parent.overlaid or {}) do
    local upper = path.absolute(assert(path.relative(lent.upper, source)), self.root)
    if fs.lstat(upper) then
      table.insert(self.overlaid, { lower = lent.lower, upper = upper })
    end
  end
  self.lent = self.git:lend(self.outside)
  return self
end

--- A draft of the workdir alone, as a snapshot and a patch have it. Raises a failure.
---@param context project.Context
---@param folder string
---@param source draft.CleanSource
---@return project.Draft
function drafts.clean(context, folder, source)
  local of, parent = source.snapshot.workdir, source.parent
  if parent then
    of = path.absolute(assert(path.relative(of, parent.root)), parent.of)
  end
  local self = new(context, folder, of, parent)
  local _ <close> = self.copier
  clean(context, self, source)
  self.lent = self.git:lend(self.outside)
  return self
end

return drafts
