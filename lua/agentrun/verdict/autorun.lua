-- Files that the user's own tools run unasked. Changing one can be honest work, so the agent is not
-- stopped, but a person must look before the tool does.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local path = require("agentrun.base.path")
local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")

local autorun = {}

--- Each counts in any folder, with all that is under it. ".*" is one of EXTENSIONS. JetBrains'
--- workspace.xml is left out, since an editor that is open rewrites it all the time.
local NAMES = [[
  .claude/settings.json .claude/settings.local.json .claude/hooks .mcp.json
  .codex/config.toml .codex/hooks.json .gemini/settings.json .qwen/settings.json
  .cursor/mcp.json .cursor/hooks.json .cursor/hooks .windsurf/hooks.json .roo/mcp.json
  .kiro/hooks .kiro/settings .clinerules/hooks .github/hooks .aider.conf.yml .crush.json crush.json
  opencode.* .opencode/opencode.* .opencode/plugin .opencode/plugins .opencode/tool .opencode/tools
  .pi/extensions .pi/settings.json

  .vscode/tasks.json .vscode/settings.json .vscode/mcp.json .zed/settings.json .zed/tasks.json
  .idea/startup.xml .idea/watchertasks.xml
  .exrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el .helix/languages.toml
  .devcontainer .devcontainer.json

  .envrc .envrc.local .autoenv.zsh mise.toml .mise.toml mise.local.toml .mise.local.toml
  mise/config.toml .mise/config.toml mise/conf.d .config/mise.toml .config/mise .rtx.toml

  lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .config/lefthook.* .lefthook
  .lefthook-local .pre-commit-config.* prek.toml hk.pkl .overcommit.yml .husky .githooks
  .lintstagedrc .lintstagedrc.* lint-staged.config.*
]]
local EXTENSIONS = "json jsonc yml yaml toml js cjs mjs ts"

--- Installed packages often hold their authors' settings, and no tool looks for any in there.
-- stylua: ignore
local PACKAGE_FOLDERS = {
  node_modules = true, ["site-packages"] = true, vendor = true, _deps = true, [".terraform"] = true,
}

--- The names, and the folders above them: a link in such a folder's place brings its own files.
---@return table<string, true> names
---@return table<string, true> folders
local function spell_out()
  local names, folders = {}, {}
  for name in NAMES:gmatch("%S+") do
    for extension in EXTENSIONS:gmatch("%S+") do
      names[name:gsub("%*$", extension)] = true
    end
    folders[name:match("^[^/]+")] = true
  end
  return names, folders
end

local names, folders = spell_out()

---@param name string relative to the project's root
---@param root string
---@return boolean
local function is_listed(name, root)
  local previous = ""
  for part in name:lower():gmatch("[^/]+") do
    if PACKAGE_FOLDERS[part] then
      return false
    elseif names[part] or names[previous .. "/" .. part] then
      return true
    end
    previous = part
  end
  return folders[previous] ~= nil and fs.readlink(path.join(root, name)) ~= nil
end

--- Where the listed names at the top of the project lead, if they are links.
---@param root string
---@return string[]
local function link_targets(root)
  return tables.collect(tables.sorted_keys(names), function(name)
    local entry = path.join(root, name)
    local real = fs.lstat(entry) and fs.realpath(entry) -- Most are absent, which lstat sees sooner.
    return real ~= entry and real
  end)
end

---@param name string
---@param places string[]
---@return boolean
local function lies_in_any(name, places)
  return nil ~= tables.find(places, function(place)
    return path.within(name, place)
  end)
end

--- The files that have been written since a time, for what runs after the changes are measured.
---@param workdir string
---@param since_ms integer by the clock that stamps files
---@return agentrun.Change[]
function autorun.written_since(workdir, since_ms)
  local written, queue = {}, { workdir }
  for _, folder in ipairs(queue) do
    for _, name in ipairs(files.names(folder)) do
      local entry = path.join(folder, name)
      local status = name ~= ".git" and not PACKAGE_FOLDERS[name] and fs.lstat(entry)
      if status and status.type == "directory" then
        table.insert(queue, entry)
      elseif status and status.changed_ms >= since_ms then
        table.insert(written, { path = path.relative(entry, workdir), kind = "modified" })
      end
    end
  end
  return written
end

--- The finding for a run's changes, if it needs one.
---@param changes agentrun.Change[]
---@param workdir string
---@param root string the project's
---@param permitted string[] real paths
---@param author? string who made them, if not the agent
---@return agentrun.Finding?
function autorun.judge(changes, workdir, root, permitted, author)
  local targets = changes[1] and link_targets(root) or {}
  local found = tables.collect(changes, function(change)
    local name = path.absolute(change.path, workdir)
    return change.kind ~= "deleted"
      and (is_listed(path.relative(name, root) or change.path, root) or lies_in_any(name, targets))
      and not lies_in_any(name, permitted)
      and change.path
  end)
  if not found[1] then
    return nil
  end
  local detail = (author or "the agent")
    .. " changed what your own tools run unasked: "
    .. some_of(found)
  return { status = "review", reason = "autorun", detail = detail, fixed = true }
end

return autorun
