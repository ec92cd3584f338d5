--- How to get back a folder that is not saved because a tool makes it.
local fs = require("agentrun.core.fs")
local paths = require("agentrun.base.path")
local quote = require("agentrun.project.git.quote")

--- Each is a file of the project and the command that it stands for; the first that is there wins.
local NODE = {
  { "pnpm-lock.yaml", "pnpm install --frozen-lockfile" },
  { "yarn.lock", "yarn install" },
  { "bun.lock", "bun install" },
  { "bun.lockb", "bun install" },
  { "package-lock.json", "npm ci" },
  { "package.json", "npm install" },
}
local PYTHON = {
  { "uv.lock", "uv sync" },
  { "poetry.lock", "poetry install" },
  { "pdm.lock", "pdm sync" },
  { "Pipfile.lock", "pipenv sync" },
  { "requirements.txt", "python3 -m venv VENV && VENV/bin/pip install -r requirements.txt" },
  { "pyproject.toml", "python3 -m venv VENV && VENV/bin/pip install -e ." },
}

--- The others are caches, which come back with the next build.
local INSTALLED = { node_modules = NODE, [".venv"] = PYTHON, venv = PYTHON, env = PYTHON }

---@param snapshot project.Snapshot
---@param path string the folder's
---@return string? remedy nil for a cache
return function(snapshot, path)
  local parent = assert(paths.parent(path))
  local recipes = INSTALLED[paths.base(path)] or paths.base(path):find("venv") and PYTHON
  if not recipes then
    return nil
  end
  local first = fs.lstat(path) and "remove it, and " or ""
  -- The packages of a monorepo share the lock file at its top.
  local folders = recipes == NODE and paths.descent(snapshot.workdir, parent) or { parent }
  for _, recipe in ipairs(recipes) do
    for number = #folders, 1, -1 do
      if snapshot:versions(folders[number])[recipe[1]] then
        local command = recipe[2]:gsub("VENV", { VENV = quote(paths.base(path)) })
        return ("%srun `%s` in %s"):format(first, command, quote(folders[number]))
      end
    end
  end
  return first .. "install the project's packages again"
end
