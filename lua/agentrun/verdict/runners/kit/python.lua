-- Has every Python of a check load a runner's hook, by way of `sitecustomize`. Options such as
-- pytest's `-p` would break a check that sets a PYTHONPATH of its own; this way it is only unread.

local json = require("agentrun.core.json")
local shell = require("agentrun.base.text.shell")
local site_customize = require("agentrun.verdict.runners.kit.sitecustomize.py")

local python = {}

local STARTERS = { "python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "pipenv" }

local RESTORE = [[
case :$PYTHONPATH: in
  *:%s:*) ;;
  *) export PYTHONPATH=%s${PYTHONPATH:+:$PYTHONPATH} ;;
esac
exec %s "$@"]]

local CANARY = [[

import unittest as _unittest


class Test%s(_unittest.TestCase):
    def test_%s(self):
        self.assertEqual(1, 2)
]]

--- Build tools note where they found Python, so it gets a stand-in only where there is cause.
local SETS_PATH = '[ "${sets_python_path=$(grep -ls PYTHONPATH [Mm]akefile GNUmakefile [Jj]ustfile'
  .. ' package.json *.sh scripts/* script/* bin/*test* </dev/null)}" ]'

--- What runs at Python's start, or takes the place of one of its own modules.
-- stylua: ignore
python.settings = {
  "sitecustomize.py", "sitecustomize/", "usercustomize.py", "usercustomize/", "*.pth",
  "pyvenv.cfg", ".python-version", ".coveragerc", "noxfile.py", "tox.ini", "/unittest.py",
  "/unittest/", "/src/unittest.py", "/src/unittest/", "/coverage.py", "/*.pyc",
}

-- stylua: ignore
python.builds = {
  "pyproject.toml", "setup.cfg", "setup.py", "requirements*.txt", "constraints*.txt", "uv.lock",
  "uv.toml", "poetry.lock", "pdm.lock", "Pipfile", "Pipfile.lock",
}

--- A runner's `prepare`.
---@param module string the hook runs when this has been imported
---@param hook string Python that is given `module` and the class `Journal`
---@return fun(check: agentrun.RunnerCheck): agentrun.RunnerSetup
function python.hook(module, hook)
  return function(check)
    local folder, search_path = check.folder .. "/python", check.env.PYTHONPATH or ""
    if search_path == "" then
      search_path = folder
    elseif not search_path:find(folder, 1, true) then
      search_path = folder .. ":" .. search_path
    end
    local programs = {}
    for _, name in ipairs(STARTERS) do
      programs[name] = RESTORE:format(shell.quote(folder), shell.quote(folder), name)
    end
    local places = "RESULTS, ROOT = %s, %s\n"
    return {
      env = { PYTHONPATH = search_path },
      files = {
        ["python/sitecustomize.py"] = ("ROOT = %s\n"):format(json.encode(check.root))
          .. site_customize,
        ["python/hooks/" .. module] = places:format(
          json.encode(check.results),
          json.encode(check.root)
        ) .. hook,
      },
      programs = programs,
      programs_if = not check.line:find("PYTHONPATH") and SETS_PATH or nil,
    }
  end
end

--- A runner's `canary`, in a form that both pytest and unittest find.
---@param beside { path: string, text: string }
---@param token string
---@return string?, string?
function python.canary(beside, token)
  local name = beside.path:match("[^/]*$")
  if name:find("^test.*%.py$") or name:find("_test%.py$") then
    local text = beside.text .. "\n"
    local at = text:find("\nif __name__") or text:find("\nunittest%.main%(") or #text
    return beside.path, text:sub(1, at) .. CANARY:format(token, token) .. text:sub(at)
  end
end

return python
