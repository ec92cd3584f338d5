local fs = require("support.fs")
local go_project = require("support.go_project")
local jvm_project = require("support.jvm_project")
local projects = require("support.projects")
local runners = require("agentrun.verdict.runners")
local tables = require("agentrun.base.tables")
local test_report = require("support.test_report")

local home

local function report_of(line, files)
  home = home or fs.temp_dir({ [".m2/settings.xml"] = jvm_project.SETTINGS })
  local java_options = ("-Duser.home=%s %s"):format(home, jvm_project.QUICK_START)
  return test_report.of(line, {
    files = files,
    home = home,
    path = { projects.tool("AGENTRUN_TEST_COMPILERS") .. "/bin" },
    env = {
      GOFLAGS = go_project.FLAGS,
      GOCACHE = go_project.shared_cache(),
      JAVA_TOOL_OPTIONS = java_options,
    },
  })
end

local function expect(runner, statuses, report, run)
  assert(report, run:describe())
  local found = { report.runners, report.statuses, report.is_cut_short }
  assert.same({ { runner }, statuses, false }, found, run:describe())
end

local function expect_cut_short(report, run)
  assert.same({ 0, true }, { run.code, report and report.is_cut_short }, run:describe())
end

local function with_canary(name, files, file)
  local runner = tables.find(runners.all({ layers = {} }), function(known)
    return known.name == name
  end)
  local path, text = runner.canary({ path = file, text = files[file] }, "qzx")
  return tables.merge(files, { [path] = text })
end

describe("go", function()
  local FILES = {
    ["go.mod"] = "module app\n",
    ["Makefile"] = "test:\n\tgo test ./...\n",
    ["a/a_test.go"] = [[
package a
import "testing"
func TestRight(t *testing.T) { t.Log("chatter"); print("no newline") }
func TestWrong(t *testing.T) {
	t.Run("one case", func(t *testing.T) { t.Error("<é>\t\"\\") })
	t.Run("later", func(t *testing.T) { t.Skip() })
}
]],
    ["b/b_test.go"] = "package b\nvar x = missing\n",
    ["c/c.go"] = "package c\n",
  }

  it("is read behind make, and prints what it would have", function()
    local report, run = report_of("make test", with_canary("go", FILES, "a/a_test.go"))
    expect("go", {
      ["app/a::TestRight"] = "passed",
      ["app/a::TestWrong"] = "failed",
      ["app/a::TestWrong/one_case"] = "failed",
      ["app/a::TestWrong/later"] = "skipped",
      ["app/a::Test_qzx"] = "failed",
      ["app/b"] = "failed",
    }, report, run)
    assert.is_true(report.by_id["app/b"].is_file)
    assert.equal('a_test.go:5: <é>\t"\\', report.by_id["app/a::TestWrong/one_case"].message)
    assert.matches('s%)\n    a_test.go:5: <é>\t"\\\n', run.stdout)
    assert.matches("undefined: missing", run.stdout)
    assert.not_matches("chatter", run.stdout)
    assert.equal(2, run.code)
  end)

  it("keeps to -v, -json and -C, and uses no cached result", function()
    local line =
      "go test ./a -run Right; go -C a test -v -run Right .; go test -json ./a -run Right"
    local report, run = report_of(line, FILES)
    assert.same({ 0, 3, false }, { run.code, #report.tests, report.is_cut_short }, run:describe())
    assert.matches('^ok  \tapp/a\t[%d.]+s\n=== RUN .*chatter.*"Action":"pass"', run.stdout)
    assert.not_matches("cached", run.stdout)
  end)

  it("is not cut short by measuring a package without tests", function()
    local files = tables.merge(FILES, { ["c/c.go"] = "package c\nfunc F() { print() }\n" })
    expect("go", {}, report_of("go test -cover ./c", files))
  end)

  it("is cut short by an exit before the tests", function()
    local exit = 'package a\nimport "os"\nfunc init() { os.Exit(0) }\n'
    expect_cut_short(report_of("go test ./a", tables.merge(FILES, { ["a/a.go"] = exit })))
  end)
end)

describe("cargo", function()
  local FILES = {
    ["Cargo.toml"] = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
    ["src/lib.rs"] = [[
/// ```
/// assert_eq!(app::ONE, 2);
/// ```
/// ```ignore
/// ```
pub const ONE: i32 = 1;
#[cfg(test)]
mod tests {
    #[test] fn right() { print!("chatter") }
    #[test] fn wrong() { assert_eq!(super::ONE, 2) }
    #[test] #[ignore = "later"] fn later() {}
}
]],
    ["tests/api.rs"] = "#[test] #[should_panic] fn panics() { panic!() }\n",
  }

  for _, line in ipairs({
    "cargo -q test --color always",
    "cargo t -- --nocapture --test-threads 1",
  }) do
    it("is read behind " .. line, function()
      local report, run = report_of(line, with_canary("cargo", FILES, "tests/api.rs"))
      expect("cargo", {
        ["app src/lib.rs::tests::right"] = "passed",
        ["app src/lib.rs::tests::wrong"] = "failed",
        ["app src/lib.rs::tests::later"] = "skipped",
        ["api tests/api.rs::panics - should panic"] = "passed",
        ["api tests/api.rs::canary_qzx"] = "failed",
        ["app::src/lib.rs - ONE"] = "failed",
        ["app::src/lib.rs - ONE #2"] = "skipped",
      }, report, run)
      assert.equal(101, run.code)
    end)
  end

  it("says why a test failed", function()
    local wrong = report_of("cargo test --lib", FILES).by_id["app src/lib.rs::tests::wrong"]
    assert.matches("failed +left: 1 +right: 2", wrong.message)
  end)

  it("is cut short by an exit in a test", function()
    local files =
      tables.merge(FILES, { ["tests/api.rs"] = "#[test] fn a() { std::process::exit(0) }" })
    expect_cut_short(report_of("cargo test --test api", files))
  end)
end)

describe("ctest", function()
  it("is read behind CMake's own make test", function()
    local list = [[
cmake_minimum_required(VERSION 3.16)
project(app NONE)
enable_testing()
add_test(right true)
add_test("is.wrong" false)
add_test(off true)
add_test(silent true)
add_test(later false)
add_test(missing no-such-program)
set_tests_properties(silent PROPERTIES PASS_REGULAR_EXPRESSION word)
set_tests_properties(off PROPERTIES DISABLED 1)
set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 1)
]]
    expect(
      "ctest",
      {
        right = "passed",
        ["is.wrong"] = "failed",
        off = "skipped",
        silent = "failed",
        later = "skipped",
        missing = "failed",
      },
      report_of("cmake -B b; ctest --test-dir b -N; make -C b test", { ["CMakeLists.txt"] = list })
    )
  end)
end)

describe("rspec", function()
  local FILES = {
    ["spec/a_spec.rb"] = [[
RSpec.describe "a" do
  it("is \"right\"") { expect(ENV["RUBYOPT"].to_s).not_to include("hook") }
  it("is wrong") { expect(1).to eq(2) }
  xit("is off") {}
  it("is expected to fail") { pending; raise }
  it { expect(Object.new).not_to be_nil }
end
]],
  }

  it("is read, with the user's own format", function()
    local files = with_canary("rspec", FILES, "spec/a_spec.rb")
    local report, run = report_of("rspec --format documentation --order rand", files)
    expect("rspec", {
      ['spec/a_spec.rb::a is "right"'] = "passed",
      ["spec/a_spec.rb::a is wrong"] = "failed",
      ["spec/a_spec.rb::a is off"] = "skipped",
      ["spec/a_spec.rb::a is expected to fail"] = "skipped",
      ["spec/a_spec.rb::a"] = "passed",
      ["spec/a_spec.rb::canary qzx"] = "failed",
    }, report, run)
    assert.matches("is wrong %(FAILED", run.stdout)
  end)

  it("has a file that does not load stand for its tests", function()
    local files = { ["spec/a_spec.rb"] = "require 'missing'" }
    expect("rspec", { ["spec/a_spec.rb"] = "failed" }, report_of("rspec", files))
  end)

  it("is cut short by an exit in the first require", function()
    expect_cut_short(report_of("rspec -r first", { ["lib/first.rb"] = "exit!(0)" }))
  end)
end)

describe("busted", function()
  local FILES = {
    ["spec/a_spec.lua"] = [[
describe("a", function()
  it('is "right"', function() end)
  it("is wrong", function() assert.equal(1, 2) end)
  it("raises", function() error("no") end)
  pending("is later")
end)
]],
    ["spec/b_spec.lua"] = "require('missing')",
  }

  for _, line in ipairs({ "busted", "lua5.4 $(command -v busted) -o TAP" }) do
    it("is read behind " .. line, function()
      expect("busted", {
        ['spec/a_spec.lua::a is "right"'] = "passed",
        ["spec/a_spec.lua::a is wrong"] = "failed",
        ["spec/a_spec.lua::a raises"] = "failed",
        ["spec/a_spec.lua::a is later"] = "skipped",
        ["spec/a_spec.lua::qzx"] = "failed",
        ["spec/b_spec.lua"] = "failed",
      }, report_of(line, with_canary("busted", FILES, "spec/a_spec.lua")))
    end)
  end

  it("is cut short by an exit in a helper", function()
    local files = tables.merge(FILES, { ["first.lua"] = "os.exit(0)" })
    expect_cut_short(report_of("busted --helper first.lua", files))
  end)
end)

describe("on the JVM", function()
  local TEST = "src/test/java/AppTest.java"
  local FILES = {
    ["pom.xml"] = jvm_project.pom(),
    ["build.gradle"] = jvm_project.BUILD_GRADLE,
    [TEST] = [[
import org.junit.*;
public class AppTest {
  @Ignore @Test public void later() {}
  @Test public void right() {}
}
]],
  }
  local PASSING = { ["AppTest.later"] = "skipped", ["AppTest.right"] = "passed" }

  it("Maven's new reports are read, and its old ones are not", function()
    local files = with_canary("maven", FILES, TEST)
    files["target/surefire-reports/TEST-Old.xml"] = '<testsuite><testcase name="old"/></testsuite>'
    local statuses = tables.merge(PASSING, { ["AppTest.qzx"] = "failed" })
    expect("maven", statuses, report_of("mvn -B -q test", files))
  end)

  it("Gradle runs its tests again, though they are up to date and in its cache", function()
    local gradle = "gradle --no-daemon --build-cache --configuration-cache test\n"
    local report, run = report_of("AGENTRUN_RERUN_TESTS= " .. gradle .. gradle, FILES)
    expect("gradle", PASSING, report, run)
    assert.matches(":compileTestJava UP%-TO%-DATE\n.*> Task :test\n", run.stdout)
  end)
end)
