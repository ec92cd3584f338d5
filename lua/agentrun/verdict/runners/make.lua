-- Plain make, and tests in C and C++. It reports no test, so only its files are known.

---@type agentrun.Runner
return {
  -- stylua: ignore
  tests = {
    "tests/", "test/", "test.[ch]", "tests.[ch]", "test[_-]*.[ch]", "*[_-]test.[ch]",
    "*_tests.[ch]", "test.c[cp]*", "tests.c[cp]*", "test[_-]*.c[cp]*", "*_test.c[cp]*",
    "*_tests.c[cp]*", "*_unittest.c[cp]*",
  },
  -- A header of the project's can hide the system's.
  settings = { "assert.h", "cassert" },
  -- stylua: ignore
  builds = {
    "Makefile", "makefile", "GNUmakefile", "*.mk", "Makefile.*", "/configure", "configure.ac",
    "meson.build",
  },
}
