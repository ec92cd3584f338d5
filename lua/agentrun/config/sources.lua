-- Finds and reads scripts, and the other files of a project that steer a run.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local private_paths = require("agentrun.config.private_paths")
local tables = require("agentrun.base.tables")

local project = lazy_require("agentrun.project")
local repository = lazy_require("agentrun.project.git.repository")
local tool_box = lazy_require("agentrun.project.git.tool_box")

local sources =
  { FILE = "agentrun.lua", FOLDER = ".agentrun", MACHINE_RULES = "/etc/agentrun/rules.lua" }

local MAX_BYTES = 8 << 20

--- The project as it is on disk or in a revision, or another place that holds scripts.
---@class agentrun.Tree
---@field root string
---@field commit? string
---@field url? string of a repository that was fetched; its root is "/"
---@field is_project? boolean
---@field read fun(names: string[]): table<string, string> files by path under the root; a name
--- that is a folder gives the Lua and JSON files in it

---@param name string
---@return boolean
local function is_script_file(name)
  return name:find("%.lua$") ~= nil or name:find("%.json$") ~= nil
end

--- Links count only if they stay in the tree and lead to the same kind of file: one that leads to
--- a hidden `.env` would otherwise carry it past the sandbox. Keys are often kept as JSON, so a
--- link to that must stay among the scripts.
---@param root string
---@param name string
---@return string
local function read_hostile(root, name)
  local real = fs.realpath(path.join(root, name)) or ""
  local text, message = files.read_beneath(root, name, MAX_BYTES)
  if text and real:match("%.%w*$") ~= name:match("%.%w*$") then
    text, message = nil, name .. " is a link to another kind of file"
  elseif text and name:find("%.json$") and not real:find("/.agentrun/", #root, true) then
    text, message = nil, name .. " is a link that leaves .agentrun/"
  end
  return failure.unless("config", text, ("cannot read %s; use a plain file"):format(message))
end

---@param root string a real path
---@return agentrun.Tree
local function on_disk(root)
  local function gather(name, found)
    local status = fs.lstat(path.join(root, name))
    if status and status.type == "directory" then
      for _, child in ipairs(files.names(path.join(root, name))) do
        local inner = name .. "/" .. child
        if is_script_file(child) or fs.lstat(path.join(root, inner)).type == "directory" then
          gather(inner, found)
        end
      end
    elseif status then
      found.size = found.size + status.size
      failure.unless("config", found.size <= MAX_BYTES, name .. " makes the scripts over 8 MiB")
      found.files[name] = read_hostile(root, name)
    end
  end
  return {
    root = root,
    read = function(names)
      local found = { size = 0, files = {} }
      for _, name in ipairs(names) do
        gather(name, found)
      end
      return found.files
    end,
  }
end

---@param root string a real path
---@return agentrun.Tree
function sources.on_disk(root)
  return tables.merge(on_disk(root), { is_project = true })
end

---@param url string
---@param commit string
---@param contents table<string, string> by path
---@return agentrun.Tree
function sources.fetched(url, commit, contents)
  local function read(names)
    local found = {}
    for name, text in pairs(contents) do
      for _, wanted in ipairs(names) do
        if path.within(name, wanted) then
          found[name] = text
        end
      end
    end
    return found
  end
  return { root = "/", url = url, commit = commit, read = read }
end

--- How `extends` names a file of a fetched tree.
---@param url string
---@param commit string
---@param name string absolute in that tree
---@return string
function sources.address(url, commit, name)
  return ("%s#%s:%s"):format(url, commit, name:sub(2))
end

---@param root string
---@param revision string
---@param mode agentrun.SandboxMode
---@param flag string the option that named the revision
---@return agentrun.Tree
function sources.in_revision(root, revision, mode, flag)
  local context = {
    workdir = root,
    repository = repository.find(root),
    home = host.home,
    env = host.env,
    open_box = function(paths)
      return tool_box.open(root, paths, private_paths.built_in(), { mode = mode })
    end,
  }
  local tree = { root = root, is_project = true }
  function tree.read(names)
    local found, message = project.read_revision(context, tree.commit or revision, names)
    found = failure.unless("config", found, ("%s %s: %s"):format(flag, revision, message))
    tree.commit = found.commit
    return found.files
  end
  return tree
end

---@param name string
---@return string
local function shown(name)
  local in_home = host.home and path.relative(name, host.home)
  return path.relative(name, host.cwd) or in_home and "~/" .. in_home or name
end

---@param tree agentrun.Tree
---@param folder string
---@param name string
---@return string
local function in_tree(tree, folder, name)
  return assert(path.relative(path.join(folder, name), tree.root))
end

---@param tree agentrun.Tree
---@param folder string
---@return table<string, string>
local function folder_files(tree, folder)
  local own, found = in_tree(tree, folder, sources.FOLDER), {}
  for name, text in pairs(tree.read({ own })) do
    if is_script_file(name) and name ~= own then
      found[name:sub(#own + 2)] = text
    end
  end
  return found
end

--- The first of `names` that each folder has, from the root down to the workdir.
---@param tree agentrun.Tree
---@param workdir string
---@param names string[]
---@return { path: string, text: string }[]
function sources.along(tree, workdir, names)
  local folders, wanted = path.descent(tree.root, workdir), {}
  for _, folder in ipairs(folders) do
    for _, name in ipairs(names) do
      wanted[#wanted + 1] = in_tree(tree, folder, name)
    end
  end
  local texts = tree.read(wanted)
  return tables.collect(folders, function(folder)
    local name = tables.find(names, function(name)
      return texts[in_tree(tree, folder, name)]
    end)
    return name and { path = path.join(folder, name), text = texts[in_tree(tree, folder, name)] }
  end)
end

---@param tree agentrun.Tree
---@param name string
---@param text string
---@return agentrun.Source
local function source(tree, name, text)
  local found = { path = name, name = shown(name), text = text, tree = tree, place_in_tree = name }
  found.files, found.commit = folder_files(tree, assert(path.parent(name))), tree.commit
  if tree.url then
    found.path = sources.address(tree.url, assert(tree.commit), name)
    found.name = sources.address(tree.url:match("([^/:]*)/*$"), tree.commit:sub(1, 7), name)
  end
  return found
end

---@param tree agentrun.Tree
---@param name string absolute, and under the tree's root
---@return agentrun.Source?
function sources.in_tree(tree, name)
  local inside = assert(path.relative(name, tree.root))
  local text = tree.read({ inside })[inside]
  return text and source(tree, name, text)
end

--- The project's file that is nearest to the workdir, or the one that the user has named.
---@param tree agentrun.Tree
---@param workdir string
---@param named? string
---@return agentrun.Source?
function sources.project(tree, workdir, named)
  if not named then
    local found = table.remove(sources.along(tree, workdir, { sources.FILE }))
    return found and source(tree, found.path, found.text)
  end
  local name = path.join(files.resolve(assert(path.parent(named))), path.base(named))
  if not path.within(name, tree.root) then
    return sources.file(name)
  end
  local found = sources.in_tree(tree, name)
  return (failure.unless("config", found, "--config: there is no " .. shown(name)))
end

--- A file of the user's or the operator's, wherever it leads.
---@param name string
---@return agentrun.Source
function sources.file(name)
  local text, message = files.read(name, MAX_BYTES)
  failure.unless("config", text, ("cannot read %s"):format(message))
  local folder = files.resolve(assert(path.parent(name)))
  return source(on_disk(folder), path.join(folder, path.base(name)), assert(text))
end

--- Only a file that is surely not there counts as none: not one behind a closed folder or a broken
--- link.
---@return boolean
function sources.has_machine_rules()
  local folder = assert(path.parent(sources.MACHINE_RULES))
  local _, _, code = fs.lstat(sources.MACHINE_RULES)
  return code ~= fs.ENOENT or fs.lstat(folder) ~= nil and not fs.stat(folder)
end

---@return agentrun.Source?
function sources.machine_rules()
  if not sources.has_machine_rules() then
    return nil
  end
  local name = sources.MACHINE_RULES
  local text, message = nil, select(2, fs.stat(name)) or name .. ": it is not a file"
  if files.is_file(name) then
    text, message = files.read(name, MAX_BYTES)
  end
  local problem =
    "cannot read %s; no run starts without this machine's rules, so ask its administrator"
  failure.unless("config", text, problem:format(message))
  return sources.file(name)
end

return sources
