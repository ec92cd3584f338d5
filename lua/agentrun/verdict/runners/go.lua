-- go test.

local hook = require("agentrun.verdict.runners.hooks.go.sh")
local json = require("agentrun.core.json")
local shell = require("agentrun.base.text.shell")

local STATUSES = { pass = "passed", fail = "failed", skip = "skipped" }

--- What has been seen of one package's run.
---@class runners.GoPackage
---@field messages table<string, string> by test
---@field running table<string, true>
---@field has_tests? boolean
---@field has_passed? boolean go said so, which it does not of a package without tests
---@field has_ended? boolean its test program printed its own last line

---@param tests agentrun.TestResult[]
---@param package runners.GoPackage
---@param event table
local function add_test_event(tests, package, event)
  local name, output = event.Test, event.Output
  if event.Action == "run" then
    package.running[name] = true
  elseif output and not output:find("^%s*[=-][=-][=-] ") then
    package.messages[name] = package.messages[name] or output:match("%S[^\n]*")
  elseif STATUSES[event.Action] then
    package.running[name], package.has_tests = nil, true
    table.insert(tests, {
      id = event.Package .. "::" .. name,
      name = name:match("^[^/]*"),
      status = STATUSES[event.Action],
      message = event.Action == "fail" and package.messages[name] or nil,
    })
  end
end

---@param tests agentrun.TestResult[]
---@param text string
---@return boolean is_cut_short
local function add_run(tests, text)
  local packages, is_cut_short = {}, false
  for line in text:gmatch("[^\n]+") do
    local event = json.decode(line, true)
    if type(event) == "table" and event.Package then
      local package = packages[event.Package] or { messages = {}, running = {} }
      packages[event.Package] = package
      local output = event.Output or ""
      package.has_ended = package.has_ended or output == "PASS\n" or output == "FAIL\n"
      package.has_passed = package.has_passed or not event.Test and output:find("^ok  \t") ~= nil
      if event.Test then
        add_test_event(tests, package, event)
      elseif STATUSES[event.Action] then
        packages[event.Package] = nil
        local has_started = package.has_passed or next(package.running) ~= nil
        is_cut_short = is_cut_short or has_started and not package.has_ended
        if event.Action == "fail" and not (package.has_tests and package.has_ended) then
          table.insert(tests, { id = event.Package, status = "failed", is_file = true })
        end
      end
    end
  end
  return is_cut_short or next(packages) ~= nil
end

---@type agentrun.Runner
return {
  tests = { "*_test.go", "testdata/", "*.golden" },
  settings = { ".golangci.*", "staticcheck.conf" },
  builds = { "go.mod", "go.sum", "go.work", "go.work.sum" },
  prepare = function(check)
    return { programs = { go = ("results=%s\n%s"):format(shell.quote(check.results), hook) } }
  end,
  read = function(seen)
    local tests, is_cut_short = {}, false
    for _, file in ipairs(seen.files) do
      is_cut_short = add_run(tests, file.text) or is_cut_short
    end
    return seen.files[1] and tests, is_cut_short
  end,
  canary = function(beside, token)
    if beside.path:find("_test%.go$") and beside.text:find("*testing.T)", 1, true) then
      local test = '\nfunc Test_%s(t *testing.T) { t.Error("must fail") }\n'
      return beside.path, beside.text .. test:format(token)
    end
  end,
}
