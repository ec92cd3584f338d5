local fs = require("support.fs")
local need = require("support.need")
local tables = require("agentrun.base.tables")
local test_report = require("support.test_report")

local SUITE = [[
import unittest
import calc

class Calc(unittest.TestCase):
    def test_right(self): self.assertEqual(calc.ONE, 1)
    def test_wrong(self): self.assertEqual(calc.ONE, 2)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
]]

local function report_of(line, files)
  need("pytest")
  files = tables.merge({ ["calc.py"] = "ONE = 1\n", ["test_calc.py"] = SUITE }, files or {})
  return test_report.of(line, { files = files })
end

local function statuses(prefix)
  return {
    [prefix .. "test_right"] = "passed",
    [prefix .. "test_wrong"] = "failed",
    [prefix .. "test_skipped"] = "skipped",
    [prefix .. "test_expected"] = "skipped",
  }
end

describe("pytest", function()
  local ALL = statuses("test_calc.py::Calc::")

  for _, line in ipairs({ "pytest -q", "python3 -m pytest", "make test", "pytest -n 2" }) do
    it("is read behind " .. line, function()
      local report = report_of(line, { Makefile = "test:\n\tPYTHONPATH=. python3 -m pytest\n" })
      assert.same(
        { { "pytest" }, ALL, false },
        { report.runners, report.statuses, report.is_cut_short }
      )
      local wrong = report.by_id["test_calc.py::Calc::test_wrong"]
      assert.same({ "Calc::test_wrong", "test_calc.py" }, { wrong.name, wrong.file })
      assert.matches("1 != 2", wrong.message)
    end)
  end

  it("still writes the user's own report, and loads the user's own sitecustomize", function()
    local files = { ["lib/sitecustomize.py"] = "print('customized')" }
    local report, run = report_of("PYTHONPATH=lib pytest --junitxml=out.xml", files)
    assert.same(ALL, report.statuses)
    assert.matches("^customized\n", run.stdout)
    assert.matches("test_wrong", fs.read(run.cwd .. "/out.xml"))
  end)

  it("leaves out the runners that a test starts", function()
    local report = report_of("pytest --version; pytest -p pytester test_nested.py", {
      ["test_nested.py"] = [[
import os, pytest
@pytest.mark.parametrize("how", ["inprocess", "subprocess"])
def test_outer(pytester, how):
    assert "PYTHONPATH" not in os.environ
    pytester.makepyfile("def test_inner(): assert False")
    getattr(pytester, "runpytest_" + how)().assert_outcomes(failed=1)
]],
    })
    assert.same({
      ["test_nested.py::test_outer[inprocess]"] = "passed",
      ["test_nested.py::test_outer[subprocess]"] = "passed",
    }, report.statuses)
    assert.same({ "test_outer", false }, { report.tests[1].name, report.is_cut_short })
  end)

  it("has a file that does not load stand for its tests", function()
    local report = report_of("pytest", { ["calc.py"] = "(" })
    assert.same({ ["test_calc.py"] = "failed" }, report.statuses)
    assert.is_true(report.tests[1].is_file)
  end)

  it("is cut short by an exit in the first import, or in a test", function()
    for _, files in ipairs({
      { ["conftest.py"] = "import os; os._exit(0)" },
      { ["test_calc.py"] = "import pytest\ndef test_a(): pytest.exit('done', returncode=0)" },
    }) do
      local report, run = report_of("pytest", files)
      assert.same({ 0, true }, { run.code, report.is_cut_short })
    end
  end)
end)

describe("unittest", function()
  local ALL = statuses("test_calc.py::Calc::")
  local MAIN = { ["test_calc.py"] = SUITE .. "if __name__ == '__main__': unittest.main()\n" }

  for _, line in ipairs({ "python3 -m unittest", "python3 test_calc.py -b", "make test" }) do
    it("is read behind " .. line, function()
      local files = tables.merge(MAIN, { Makefile = "test:\n\tPYTHONPATH=. python3 -m unittest\n" })
      local report = report_of(line, files)
      assert.same(
        { { "unittest" }, ALL, false },
        { report.runners, report.statuses, report.is_cut_short }
      )
      assert.equal("AssertionError: 1 != 2", report.by_id["test_calc.py::Calc::test_wrong"].message)
    end)
  end

  it("prints what it prints when nobody reads it", function()
    test_report.assert_unchanged("python3 -m unittest -v", {
      files = { ["calc.py"] = "ONE = 1\n", ["test_calc.py"] = SUITE, ["test_broken.py"] = "(" },
    })
  end)

  it("fails a test for one subtest, and has a fixture or a file stand for its tests", function()
    local report = report_of("python3 -m unittest", {
      ["test_broken.py"] = "import missing",
      ["test_calc.py"] = [[
import unittest
class Rows(unittest.TestCase):
    def test_rows(self):
        for row in 1, 2, 3:
            with self.subTest(row): self.assertNotEqual(row, 2)
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError()
    def test_never(self): pass
]],
    })
    assert.same({
      ["test_broken.py"] = "failed",
      ["test_calc.py::Rows::test_rows"] = "failed",
      ["setUpClass (test_calc.Unready)"] = "failed",
    }, report.statuses)
    assert.same({ true, "test_calc.py" }, { report.tests[1].is_file, report.tests[3].file })
  end)

  it("is cut short by an exit in an import", function()
    for _, exit in ipairs({ "os._exit(0)", "sys.exit(0)" }) do
      local files = { ["calc.py"] = "import os, sys; " .. exit }
      local report, run = report_of("python3 -m unittest test_calc", files)
      assert.same({ 0, true }, { run.code, report.is_cut_short })
    end
  end)

  it("finds its canary, also in a file that starts the tests itself", function()
    local canary = require("agentrun.verdict.runners.unittest").canary
    local path, text = canary({ path = "test_calc.py", text = MAIN["test_calc.py"] }, "abc")
    local report = report_of("python3 test_calc.py", { [path] = text })
    assert.equal("failed", report.statuses["test_calc.py::Testabc::test_abc"])
  end)
end)
