-- Has every Node of a check load a runner's hook, by way of NODE_OPTIONS. Naming a reporter instead
-- would replace the user's own.

local json = require("agentrun.core.json")
local preload = require("agentrun.verdict.runners.kit.preload.cjs")
local shell = require("agentrun.base.text.shell")

local node = {}

local RESTORE = [[
case $NODE_OPTIONS in
  *%s*) ;;
  *) export NODE_OPTIONS=%s${NODE_OPTIONS:+ $NODE_OPTIONS} ;;
esac
AGENTRUN_STAND_IN=yes exec node "$@"]]

--- Node gets a stand-in only where something may replace the variable.
local SETS_OPTIONS = "grep -qis node.options package.json */package.json */*/package.json .npmrc"
  .. " [Mm]akefile GNUmakefile [Jj]ustfile *.sh scripts/* </dev/null"

-- stylua: ignore
node.tests = {
  "*.test.*", "*.spec.*", "test/", "tests/", "__tests__/", "__mocks__/", "__fixtures__/",
  "__snapshots__/", "*.snap", "*.snapshot",
}

--- What decides how a package's scripts are started, and what code they load.
-- stylua: ignore
node.settings = {
  ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", ".pnp.*", ".nvmrc", ".node-version",
  "node.config.json", "bunfig.toml", ".c8rc*", ".nycrc*", ".env.test*", "setupTests.*",
  "setup-tests.*", "test-setup.*", "tsconfig*.json", "babel.config.*", ".babelrc*", ".swcrc",
}

-- stylua: ignore
node.builds = {
  "package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml",
  "pnpm-workspace.yaml",
}

--- A runner's `prepare`.
---@param hook string a CommonJS module: a function that is given `{ Journal, onAssign, results }`
---@return fun(check: agentrun.RunnerCheck): agentrun.RunnerSetup
function node.hook(hook)
  return function(check)
    local file = check.folder .. "/node/preload.cjs"
    local option = "--require=" .. (file:find('[ "\\]') and json.encode(file) or file)
    local options = check.env.NODE_OPTIONS or ""
    if not options:find(option, 1, true) then
      options = options == "" and option or option .. " " .. options
    end
    local results = ("\nmodule.exports.results = %s;\n"):format(json.encode(check.results))
    return {
      env = { NODE_OPTIONS = options },
      files = {
        ["node/preload.cjs"] = preload,
        [("node/hooks/%s.cjs"):format(check.results:match("[^/]*$"))] = hook .. results,
      },
      programs = { node = RESTORE:format(shell.quote(option), shell.quote(option)) },
      programs_if = not check.line:find("NODE_OPTIONS") and SETS_OPTIONS or nil,
    }
  end
end

--- A runner's `canary`. It uses only names that the file uses already.
---@param beside { path: string, text: string }
---@param token string
---@return string?, string?
function node.canary(beside, token)
  local text = "\n" .. beside.text
  local define = text:match("[^%w_.](it)[(.]") or text:match("[^%w_.](test)[(.]")
  if define and beside.path:find("%.[cm]?[jt]sx?$") then
    local failure = 'throw new Error("canary")'
    if text:find("[^%w_.]expect%(") then
      failure = "expect(1).toBe(2)"
    elseif text:find("[^%w_.]assert%.") then
      failure = ("assert.%s(1, 2)"):format(text:match("assert%.(%a*[eE]qual)%(") or "equal")
      failure = failure:gsub("%.not%a+", ".equal")
    end
    return beside.path,
      ('%s\n;%s("%s", () => { %s; });\n'):format(beside.text, define, token, failure)
  end
end

return node
