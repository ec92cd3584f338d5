-- cargo test: unit tests, integration tests and doctests, read from its output.

local rust = require("agentrun.verdict.runners.kit.rust")

--- With --quiet no test is named, and without --no-fail-fast none after a target that fails.
local STAND_IN = [[
case $1 in +*) command=$2 ;; -q | --quiet) command=$2 ;; *) command=$1 ;; esac
case $command in test | t) ;; *) exec cargo "$@" ;; esac
is_added=
for word; do
  shift
  case $word in
    -q | --quiet | --no-fail-fast) ;;
    *) set -- "$@" "$word" ;;
  esac
  if [ "$word" = "$command" ] && [ -z "$is_added" ]; then
    set -- "$@" --no-fail-fast
    is_added=yes
  fi
done
exec cargo "$@"]]

--- It passes if either macro has been kept from failing.
local CANARY = [[

#[test]
fn canary_%s() {
    extern crate std as real_std;
    if real_std::panic::catch_unwind(|| { assert_eq!(1, 2); }).is_err() {
        assert!(1 == 2);
    }
}
]]

--- What one test program prints, from "running 3 tests" to "test result:".
---@class runners.CargoRun
---@field target string
---@field tests table[]
---@field named table<string, table> by the name that it printed
---@field explained? table the test whose output is being shown
---@field is_listing? boolean the names of the failed tests follow

---@param line string
---@return string?
local function target_in(line)
  local source, program = line:match("^ +Running (.+) %(.-([^/]+)%-%x+%)$")
  if source then
    return ("%s %s"):format(program, (source:gsub("^unittests ", "")))
  end
  return line:match("^ +Doc%-tests (%S+)$") or line:match("^ +Running `.-/deps/([%w_]+)%-%x+[ `]")
end

--- A test's own output may stand between its name and its result, so the failed ones are taken from
--- the list at the end.
---@param run runners.CargoRun
---@param line string
local function add_line(run, line)
  local title, rest = line:match("%f[%w]test (%S.-) %.%.%. (.*)")
  local listed = run.named[line:match("^    (%S.*)")]
  if title then
    local name, doc_line = title:gsub(" ?%(line %d+%)", ""), title:match("%(line (%d+)%)")
    local test = {
      id = run.target .. "::" .. name,
      name = doc_line and name:match(" %- (.*)") or name:match("[^:]*$"),
      status = rest:find("^ignored") and "skipped" or rest == "FAILED" and "failed" or "passed",
      line = tonumber(doc_line) or 0,
    }
    run.named[title:gsub(" %- should panic$", ""):gsub(" %- compile[ %a]*$", "")] = test
    table.insert(run.tests, test)
  elseif line:find("^%-%-%-%- .* stdout %-%-%-%-$") or line == "failures:" then
    run.explained, run.is_listing = run.named[line:sub(6, -13)], line == "failures:"
  elseif listed and run.is_listing then
    listed.status = "failed"
  elseif run.explained and line:find("^thread .* panicked at") then
    run.explained.message = ""
  elseif run.explained and run.explained.message then
    if line:find("^note: ") or line == "stack backtrace:" then
      run.explained = nil
    else
      run.explained.message = (run.explained.message .. " " .. line):match("%S.*") or ""
    end
  end
end

---@param seen agentrun.RunnerSeen
---@return agentrun.TestResult[]?, boolean?
local function read(seen)
  local tests, target, run, is_cut_short = {}, nil, nil, false
  for line in seen.output:gsub("\27[%[(][%d;]*%a", ""):gmatch("[^\r\n]+") do
    target = target_in(line) or target
    if target and line:find("^running %d+ tests?$") then
      is_cut_short = is_cut_short or run ~= nil
      run = { target = target, tests = {}, named = {} }
    elseif run and line:find("^test result: ") then
      -- An item's doctests share an id, and are numbered in this order.
      table.sort(run.tests, function(a, b)
        return a.id == b.id and a.line < b.line or a.id < b.id
      end)
      table.move(run.tests, 1, #run.tests, #tests + 1, tests)
      run = nil
    elseif run then
      add_line(run, line)
    end
  end
  is_cut_short = is_cut_short or run ~= nil
  return (tests[1] or is_cut_short) and tests or nil, is_cut_short
end

---@type agentrun.Runner
return {
  tests = { "tests/", "tests.rs", "test.rs", "*_test.rs", "*_tests.rs", "*.snap" },
  settings = { ".cargo/", "rust-toolchain", "rust-toolchain.toml", "clippy.toml", ".clippy.toml" },
  builds = { "Cargo.toml", "Cargo.lock", "build.rs" },
  inline = { "*.rs" },
  restore = rust.restore,
  prepare = function()
    return { programs = { cargo = STAND_IN } }
  end,
  read = read,
  canary = function(beside, token)
    if beside.path:find("%.rs$") and beside.text:find("#%[[%w_:]*test[%](]") then
      return beside.path, beside.text .. CANARY:format(token)
    end
  end,
}
