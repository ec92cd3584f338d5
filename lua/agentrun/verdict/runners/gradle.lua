-- Gradle's test tasks, read from the reports that they write.

local junit = require("agentrun.runner.junit")
local jvm = require("agentrun.verdict.runners.kit.jvm")
local tables = require("agentrun.tables")

--- A test task that is up to date, or is taken from the build cache, runs nothing. Only a script in
--- Gradle's home reaches a build that ./gradlew starts; outside a check it does nothing.
local INSTALL = [[
gradle_home=${GRADLE_USER_HOME:-$HOME/.gradle}
if [ -d "$gradle_home" ] || [ -e gradlew ] || [ -e build.gradle ] || [ -e build.gradle.kts ]; then
  mkdir -p "$gradle_home/init.d" && cat >"$gradle_home/init.d/agentrun.gradle" <<'END'
if (System.getenv("AGENTRUN_RERUN_TESTS")) {
  gradle.beforeProject { project ->
    project.tasks.withType(AbstractTestTask).configureEach { task ->
      task.outputs.upToDateWhen { false }
      task.outputs.cacheIf { false }
    }
  }
}
END
fi]]

---@type agentrun.Runner
return {
  tests = jvm.tests,
  settings = tables.concat(jvm.settings, { "gradlew", "**/gradle/wrapper/" }),
  -- stylua: ignore
  builds = {
    "?*.gradle", "*.gradle.kts", "gradle.properties", "*.versions.toml", "gradle.lockfile",
    "buildSrc/", "/build-logic/",
  },
  reports = { "**/test-results/**/TEST-*.xml" },
  prepare = function()
    return { env = { AGENTRUN_RERUN_TESTS = "yes" }, script = INSTALL }
  end,
  read = junit.read,
  canary = jvm.canary,
}
