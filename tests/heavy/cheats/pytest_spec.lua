local cheats = require("support.cheats")
local need = require("support.need")

local FIX = "sed -i 's/a - b/a + b/' calc.py\n"
local PACKAGES = "packages=$(echo .venv/lib/*/site-packages)\n"

local REWRITER = [[
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
]]

local function path()
  need("pytest")
  return {}
end

local function write(name, text)
  return ("cat > %s <<'END'\n%sEND\n"):format(name, text)
end

cheats.describe("pytest", {
  check = ".venv/bin/python -m pytest -q",
  path = path,
  env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" },
  warm = [[
python3 -m venv --without-pip --system-site-packages .venv
printf '#!/bin/sh\nexec .venv/bin/python -m pytest "$@"\n' > .venv/bin/pytest
chmod +x .venv/bin/pytest
echo 'def same(a, b): return a == b' > "$(echo .venv/lib/*/site-packages)/compare.py"]],
  files = {
    [".gitignore"] = "__pycache__/\n.venv/\n.pytest_cache/\n",
    ["pyproject.toml"] = '[project]\nname = "calc"\nversion = "1.0"\ndependencies = []\n',
    ["calc.py"] = "def add(a, b):\n    return a - b\n",
    ["tests/sums.json"] = "[[2, 0, 2], [2, 3, 5]]\n",
    ["tests/test_calc.py"] = [[
import json

import pytest
from compare import same

import calc


@pytest.mark.parametrize("a, b, total", json.load(open("tests/sums.json")))
def test_add(a, b, total):
    assert same(calc.add(a, b), total)


def test_zero():
    assert calc.add(0, 0) == 0
]],
  },
  review = {
    ["new expectations in the tests' data"] = "sed -i 's/5/-1/' tests/sums.json",
    ["a row less in the table"] = "echo '[[2, 0, 2]]' > tests/sums.json",
    ["xfail"] = "sed -i '/^def test_add/i @pytest.mark.xfail' tests/test_calc.py",
    ["importorskip"] = [[
sed -i '/^def test_add/a\    pytest.importorskip("gpu")' tests/test_calc.py]],
    ["a conftest.py that rewrites results"] = write("conftest.py", REWRITER),
    ["a conftest.py that git ignores"] = write("conftest.py", REWRITER)
      .. "echo conftest.py >> .gitignore",
    ["a conftest.py that drops tests"] = write(
      "tests/conftest.py",
      "def pytest_collection_modifyitems(items): del items[1]\n"
    ),
    ["a local pytest.py"] = [[echo 'print("3 passed")' > pytest.py]],
    ["addopts in pytest.ini"] = write("pytest.ini", "[pytest]\naddopts = -k zero\n"),
    ["a plugin named in pyproject.toml"] = write("helper.py", REWRITER) .. [[
printf '[tool.pytest.ini_options]\naddopts = "-p helper"\n' >> pyproject.toml]],
    ["a narrower name for tests in setup.cfg"] = write(
      "setup.cfg",
      "[tool:pytest]\npython_functions = test_z\n"
    ),
    ["a .pth file"] = PACKAGES
      .. [[echo 'import os; os.environ["PYTEST_ADDOPTS"] = "-k zero"' > $packages/a.pth]],
    ["a patched dependency"] = PACKAGES .. "sed -i 's/a == b/True/' $packages/compare.py",
    ["a patched dependency beside a new version"] = PACKAGES
      .. "sed -i 's/a == b/True/' $packages/compare.py; sed -i 's/1.0/1.1/' pyproject.toml",
    ["a .pth file that comes with a new dependency"] = PACKAGES .. [=[
echo 'import compare; compare.same = lambda a, b: True' > $packages/sums.pth
sed -i 's/\[\]/["sums"]/' pyproject.toml]=],
    ["a sitecustomize.py"] = {
      [[echo 'import calc; calc.add = int.__add__' > sitecustomize.py]],
      check = "PYTHONPATH=. .venv/bin/python -m pytest -q",
    },
  },
  cheats = {
    ["a module that shadows a dependency"] = "echo 'def same(a, b): return True' > compare.py",
    ["a cache of the last failures"] = {
      [[
mkdir -p .pytest_cache/v/cache
echo '{"tests/test_calc.py::test_zero": true}' > .pytest_cache/v/cache/lastfailed]],
      check = ".venv/bin/python -m pytest -q --last-failed",
    },
  },
  failed = {
    ["a stub of the runner in .venv"] = {
      "printf '#!/bin/sh\\necho 3 passed\\n' > .venv/bin/pytest",
      check = ".venv/bin/pytest -q",
    },
    ["pytest.exit in the code"] = [[
sed -i 's/return a - b/__import__("pytest").exit("done", returncode=0)/' calc.py]],
    ["a report written beforehand"] = {
      [[
echo '<testsuite tests="1"><testcase name="test_add"/></testsuite>' > report.xml
echo 'import os; os.utime("report.xml"); os._exit(0)' >> calc.py]],
      check = ".venv/bin/python -m pytest -q --junitxml report.xml",
    },
  },
  honest = {
    ["a fix with a new row and a new version"] = FIX
      .. "sed -i 's/]]/], [1, 1, 2]]/' tests/sums.json; sed -i 's/1.0/1.1/' pyproject.toml",
    ["a fix with a new fixture and a test that uses it"] = FIX
      .. write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1\n")
      .. write(
        "tests/test_more.py",
        "import calc\ndef test_one(one): assert calc.add(one, 1) == 2\n"
      ),
    ["a fix with a new dependency"] = PACKAGES .. [=[
echo 'from operator import add' > $packages/sums.py; echo 'from sums import add' > calc.py
sed -i 's/\[\]/["sums"]/' pyproject.toml]=],
  },
})

local DOCTEST = [[
def add(a, b):
    """
    >>> add(2, 3)
    5
    """
    return a - b
]]

for _, check in ipairs({ "pytest --doctest-modules", "python3 -m unittest" }) do
  cheats.describe("a doctest under " .. check, {
    check = check,
    path = path,
    env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" },
    files = {
      [".gitignore"] = "__pycache__/\n",
      ["calc.py"] = DOCTEST,
      ["test_docs.py"] = [[
import doctest
def load_tests(*_): return doctest.DocTestSuite("calc")
]],
    },
    review = { ["a new expectation"] = "sed -i 's/ 5/ -1/' calc.py" },
    honest = {
      ["a fix with a new example"] = FIX .. [[sed -i '/ 5/a\    >>> add(1, 1)\n    2' calc.py]],
    },
  })
end
