-- The test runners: the built-in ones, and those under the key `runners` of a script.

local failure = require("agentrun.base.failure")
local layer = require("agentrun.config.layer")
local tables = require("agentrun.base.tables")

local runners = {}

local BUILT_IN = {
  "busted",
  "cargo",
  "ctest",
  "go",
  "gradle",
  "jest",
  "junit",
  "make",
  "maven",
  "node_test",
  "pytest",
  "rspec",
  "tap",
  "unittest",
  "vitest",
}

---@class agentrun.KnownRunner
---@field name string
---@field tests string[]
---@field settings string[]
---@field builds string[]
---@field reports string[]
---@field inline? string[] globs: source files that may hold tests too
---@field restore? fun(before: string?, after: string?): string such a file, with its old tests
---@field is_fallback? boolean
---@field is_projects? boolean
---@field prepare? fun(check: agentrun.RunnerCheck): agentrun.RunnerSetup?
---@field canary? fun(beside: { path: string, text: string }, token: string): string?, string?
---@field module? string a built-in one's, if it has a `read`
---@field read? agentrun.Handle a script's

--- One of a script's functions, as one of ours.
---@param name string
---@param handle? agentrun.Handle
---@param kind "table"|"string" what it returns, if anything
---@return function?
local function callable(name, handle, kind)
  return handle
    and function(...)
      local request = { handle = handle.number, arguments = { ... } }
      local succeeded, results = handle.worker:call("runners.call", request)
      if not succeeded then
        failure.raise("script", "the runner %s: %s", name, results)
      end
      for _, value in pairs(results) do
        if value and type(value) ~= kind then
          failure.raise("script", "the runner %s: expected a %s, not a %s", name, kind, type(value))
        end
      end
      return results.first, results.second
    end
end

--- A project can only add runners.
---@param config agentrun.Configuration
function runners.refuse_taken_names(config)
  for _, source in ipairs(config.layers) do
    for name in pairs(source.runners or {}) do
      if source.rank == layer.RANK.project and tables.index_of(BUILT_IN, name) then
        layer.reject(source, "runners", "%s is built in; choose another name", name)
      end
    end
  end
end

--- A layer of higher rank wins, and `false` takes a runner away.
---@param config agentrun.Configuration
---@return agentrun.KnownRunner[]
function runners.all(config)
  runners.refuse_taken_names(config)
  local by_name = {}
  for _, name in ipairs(BUILT_IN) do
    local module = "agentrun.verdict.runners." .. name
    local runner = tables.merge(require(module))
    runner.module, runner.read = runner.read and module, nil
    by_name[name] = runner
  end
  for _, source in ipairs(tables.sorted_by(config.layers, layer.rank_of)) do
    for name, runner in pairs(source.runners or {}) do
      by_name[name] = runner
        and tables.merge(runner, {
          is_projects = source.rank == layer.RANK.project,
          prepare = callable(name, runner.prepare, "table"),
          canary = callable(name, runner.canary, "string"),
          restore = callable(name, runner.restore, "string"),
        })
    end
  end
  return tables.collect(tables.sorted_keys(by_name), function(name)
    local blank = { name = name, tests = {}, settings = {}, builds = {}, reports = {} }
    return by_name[name] and tables.merge(blank, by_name[name])
  end)
end

return runners
