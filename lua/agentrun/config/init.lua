-- Gathers a command's configuration: the defaults, the machine's rules and others, the user's file,
-- the project's, its profile, a platform's and the command line.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local grants = require("agentrun.config.grants")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local links = require("agentrun.config.links")
local options = require("agentrun.config.options")
local path = require("agentrun.base.path")
local platform = require("agentrun.config.platform")
local rank = require("agentrun.config.rank")
local read_variables = require("agentrun.config.variables")
local repository = require("agentrun.project.git.repository")
local settle_interactive = require("agentrun.config.interactive")
local settings = require("agentrun.config.settings")
local sources = require("agentrun.config.sources")
local tables = require("agentrun.base.tables")

local trust = lazy_require("agentrun.config.trust")
local extends = lazy_require("agentrun.config.extends")
local indexes = lazy_require("agentrun.project.git.index")
local script = lazy_require("agentrun.config.script")

local config = {}

local RANK = layer.RANK

--- Where a project is, and the layers that speak for it. Nothing is merged or enforced yet.
---@class agentrun.Project
---@field workdir string
---@field work_root string the folder that a run may change: the workdir, or one above it
---@field repository? agentrun.Repository
---@field tree agentrun.Tree
---@field main_checkout? string if the project is a linked worktree of that one
---@field command_line agentrun.Layer
---@field has_terminal? boolean the command could open a screen
---@field user? agentrun.Layer
---@field own? agentrun.Layer
---@field rules agentrun.Layer[] the machine's first
---@field platform? agentrun.Platform

---@class agentrun.Configuration: agentrun.Project
---@field settings agentrun.Settings
---@field values table<string, any> the settings' values
---@field layers agentrun.Layer[] in the order in which they apply
---@field scripts agentrun.Script[]
---@field variables agentrun.Variable[]
---@field steering table<string, string> the variables that may steer agentrun: never a project's
---@field grants agentrun.Grants
---@field notes string[]

---@param given table<string, any>
---@return agentrun.Layer
function config.command_line(given)
  local source = layer.new({
    name = "command line",
    rank = RANK.operator,
    folder = host.cwd,
    is_command_line = true,
  })
  for _, option in ipairs(options.list) do
    if given[option.key] ~= nil then
      layer.set(source, option, given[option.key])
    end
  end
  return source
end

---@param named string
---@return string
local function find_workdir(named)
  if not files.is_folder(named) or not fs.realpath(named) then
    failure.raise("usage", "--cwd: %s is not a folder; create it first", named)
  end
  return assert(fs.realpath(named))
end

---@param early agentrun.Settings
---@param folder string
---@return boolean
local function is_outside_roots(early, folder)
  local roots = early.values.root
  return roots[1] ~= nil
    and not tables.find(roots, function(root)
      return path.within(folder, files.resolve(root))
    end)
end

--- git and package managers write all over a repository, from whichever folder of it they are run.
--- A folder of which git tracks nothing only happens to lie there.
---@param early agentrun.Settings
---@param workdir string
---@param found? agentrun.Repository
---@return string
local function find_work_root(early, workdir, found)
  local root = repository.project_root(found)
  if
    not (found and root)
    or root == workdir
    or early.values.workspace
    or is_outside_roots(early, root)
  then
    return workdir
  end
  return indexes.of(found):tracks(assert(path.relative(workdir, root)), true) and root or workdir
end

---@param early agentrun.Settings
---@param workdir string
---@param found? agentrun.Repository
---@param given table<string, any> with what a command has chosen, and no option can
---@return agentrun.Tree
local function open_tree(early, workdir, found, given)
  local asker = given.revision_asker
  local option = options.by_key[early.values.config_ref and "config_ref" or "revision"]
  local revision, root = early.values[option.key], repository.project_root(found) or workdir
  if not revision then
    local frozen = given.frozen and given.frozen.of == root and given.frozen.root
    return tables.merge(sources.on_disk(frozen or root), { root = root })
  elseif not found or found.root ~= root then
    local message = "%s needs a git repository, and %s is not in one"
    failure.raise("usage", message, asker or option.flag, workdir)
  end
  local is_default = early:origin("sandbox") == settings.DEFAULTS
  local mode = not is_default and early.values.sandbox or nil
  return sources.in_revision(root, revision, mode, asker or option.flag)
end

---@param found? agentrun.Repository
---@return string?
local function main_checkout_of(found)
  local is_linked = found and found.git_dir ~= found.common_dir
  local main = found and is_linked and repository.find(found.common_dir)
  return main and found and main.git_dir == found.common_dir and repository.project_root(main)
    or nil
end

--- The workspaces of a repository share its settings, also those that are not committed.
---@param early agentrun.Settings
---@param tree agentrun.Tree
---@param workdir string
---@param main? string
---@return agentrun.Source?
local function find_source(early, tree, workdir, main)
  local own = sources.project(tree, workdir, early.values.config)
  if not own and main and early.values.workspace and not tree.commit then
    return sources.project(sources.on_disk(main), main)
  end
  return own
end

--- Where the paths start in a file that serves many projects.
---@param workdir string
---@return string
local function root_of(workdir)
  return repository.project_root(repository.find(workdir)) or workdir
end

--- Every file that speaks for a project, in the order in which they apply.
---@param project agentrun.Project
---@return agentrun.Layer[]
function config.files(project)
  return layer.with_extended(tables.concat(project.rules, { project.user }, { project.own }))
end

--- What a project may not weaken without trust: the defaults and the user's own file.
---@param project agentrun.Project
---@return agentrun.Settings
function config.users_settings(project)
  return settings.merge(layer.with_extended({ project.user }))
end

--- Finds the files and runs them, each in a new worker.
---@param given table<string, any> the command line's options
---@param start_worker fun(): agentrun.Worker
---@return agentrun.Project
function config.discover(given, start_worker)
  local function load(source, source_rank, work_folder, pattern_folder)
    local fields = { rank = source_rank, folder = path.parent(source.path) }
    fields.work_folder, fields.pattern_folder = work_folder, pattern_folder
    return script.load(source, start_worker(), fields)
  end

  local command_line = config.command_line(given)
  local workdir = find_workdir(command_line.values.cwd or ".")
  local user_file = host.config_folder and path.join(host.config_folder, sources.FILE)
  local user_source = user_file and fs.stat(user_file) and sources.file(user_file)
  local user = user_source and load(user_source, RANK.operator, workdir, root_of(workdir))
  local early = settings.merge(user and { user, command_line } or { command_line })
  links.refuse_workdir(early)
  workdir = early.values.cwd and find_workdir(early.values.cwd) or workdir
  if is_outside_roots(early, workdir) then
    failure.raise("usage", "the workdir %s is outside every --root; choose another", workdir)
  end
  if user and user.work_folder ~= workdir then
    -- The file has chosen the workdir, from which its own paths start.
    user = load(user_source, RANK.operator, workdir, root_of(workdir))
  end

  local found = repository.find(workdir)
  local tree = open_tree(early, workdir, found, given)
  links.refuse_inputs(early, tree.root)
  local main = main_checkout_of(found)
  local source = not early.values.no_config and find_source(early, tree, workdir, main) or nil
  local is_inside = source and path.within(source.path, tree.root)
  local is_mains = source and main and source.path == path.join(main, sources.FILE)
  local folder = is_mains and tree.root or is_inside and source and path.parent(source.path)
  local own = source and load(source, RANK.project, folder or workdir, folder or tree.root)
  local rules = tables.collect(early.values.rules, function(name)
    return load(sources.file(name), RANK.rules, workdir, tree.root)
  end)
  local machine = sources.machine_rules()
  if machine then
    table.insert(rules, 1, load(machine, RANK.machine, workdir, tree.root))
  end
  local context = { start_worker = start_worker, early = early, root = tree.root }
  context.main = early.values.workspace and main or nil
  for _, top in ipairs(tables.concat(rules, { user or nil }, { own })) do
    extends.load(top, context)
  end
  return {
    workdir = workdir,
    work_root = find_work_root(early, workdir, found),
    repository = found,
    tree = tree,
    main_checkout = main,
    command_line = command_line,
    has_terminal = given.has_terminal,
    user = user or nil,
    own = own or nil,
    rules = rules,
    platform = early.values.platform_config and platform(early.values.platform_config),
  }
end

--- The profile that the last of some layers has chosen. One that no file has is rejected.
---@param choosers agentrun.Layer[]
---@param known string[]
---@return string?
local function chosen_profile(choosers, known)
  local chooser = table.remove(tables.collect(choosers, function(source)
    return source.values.profile and source
  end))
  local name = chooser and chooser.values.profile
  if name and not tables.index_of(known, name) then
    local remedy = known[1] and layer.suggestion(name, known)
      or "add it under profiles in agentrun.lua"
    layer.reject(chooser, "profile", "there is no profile %s; %s", name, remedy)
  end
  return name
end

--- Each file is followed by its profile, if it has the chosen one. A project's own choice switches
--- none of the operator's profiles on, or off; and nobody's switches off the machine's.
---@param project agentrun.Project
---@return agentrun.Layer[]
local function stack_layers(project)
  local operators = layer.with_extended(tables.concat(project.rules, { project.user }))
  local machines = tables.collect(operators, function(source)
    return source.rank == RANK.machine and source
  end)
  local scripts, known = config.files(project), {}
  for _, source in ipairs(scripts) do
    known = tables.concat(known, tables.sorted_keys(source.profiles))
  end
  local layers = {}
  local for_project = chosen_profile(tables.concat(scripts, { project.command_line }), known)
  local for_operator = chosen_profile(tables.concat(operators, { project.command_line }), known)
  local for_machine = chosen_profile(machines, known)
  for _, source in ipairs(scripts) do
    layers[#layers + 1] = source
    layers[#layers + 1] =
      source.profiles[source.rank == RANK.project and for_project or for_operator]
    if source.rank == RANK.machine and for_machine ~= for_operator then
      layers[#layers + 1] = source.profiles[for_machine]
    end
  end
  return tables.concat(layers, { project.platform }, { project.command_line })
end

--- AGENTRUN_SANDBOX counts after every file, and before the command line.
---@param merged agentrun.Settings
---@param steering table<string, string>
local function apply_sandbox_variable(merged, steering)
  local mode = steering.AGENTRUN_SANDBOX
  if mode and mode ~= "" and not merged:origin("sandbox").is_command_line then
    local source = layer.new({ name = "AGENTRUN_SANDBOX", rank = RANK.operator })
    layer.set(source, options.by_key.sandbox, mode)
    merged:apply(source)
  end
end

---@param project agentrun.Project
---@param layers agentrun.Layer[]
---@param merged agentrun.Settings
local function enforce_trust(project, layers, merged)
  local user = config.users_settings(project)
  for _, source in ipairs(layers) do
    if source.rank == RANK.project then
      local root, main = project.tree.root, merged.values.workspace and project.main_checkout
      trust.enforce(trust.privileges(source, user, root), merged, root, main or nil)
    end
  end
end

--- A workspace that only a file asks for gives way to a copy, which needs a sandbox of its own. But
--- a project cannot leave the user's workspace, with its back end and limits, in that way.
---@param merged agentrun.Settings
local function settle_workspace(merged)
  local origin = merged:origin("workspace")
  local yields = not origin.is_command_line and merged:origin("copy").rank >= origin.rank
  if merged.values.no_workspace or merged.values.copy and yields then
    merged:replace("workspace", { { value = false, layer = settings.DEFAULTS } })
  end
end

--- Merges and checks everything. A file's keys outside `groups` mean nothing to this command.
---@param project agentrun.Project
---@param groups string[] groups of options, or single keys
---@return agentrun.Configuration
function config.settle(project, groups)
  local layers = stack_layers(project)
  for _, source in ipairs(layers) do
    source.declared = tables.merge(source.values)
    for key in pairs(source.values) do
      local group = options.by_key[key].group
      if not (tables.index_of(groups, group) or tables.index_of(groups, key)) then
        source.values[key] = nil
      end
    end
  end
  settle_interactive(project, layers)
  local merged = settings.merge(layers)
  if project.own then
    enforce_trust(project, layers, merged)
    rank.keep_setup_from_checks(merged)
  end
  links.refuse_inputs(merged, project.tree.root, project.main_checkout)
  for _, key in ipairs({ "branch", "revision" }) do
    if merged.values[key] then
      merged:replace("copy", { { value = true, layer = merged:origin(key) } })
    end
  end

  local variables, steering = read_variables(merged, layers), tables.merge(host.env)
  for _, variable in ipairs(variables) do
    if variable.steers then
      steering[variable.name] = variable.value
    end
  end
  apply_sandbox_variable(merged, steering)
  local withheld = merged.values.root[1] and rank.drop_untrusted_hosts(merged) or {}
  rank.settle_network(merged, layers)
  local granted = grants.settle(merged, layers, steering, project.tree.root)
  rank.ask_on_terminal(merged)

  local notes = tables.collect(variables, function(variable)
    return variable.warning
  end)
  for _, rules in ipairs(rank.rule_sets(layers)) do
    notes = tables.concat(notes, rank.apply_ceilings(merged, rules))
  end
  settle_workspace(merged)
  return tables.merge(project, {
    settings = merged,
    values = merged.values,
    layers = layers,
    scripts = tables.unique(tables.collect(layers, function(source)
      return source.script
    end)),
    variables = variables,
    steering = steering,
    grants = granted,
    notes = tables.concat(notes, withheld, granted.notes, rank.keep_events_in_sight(layers)),
  })
end

return config
