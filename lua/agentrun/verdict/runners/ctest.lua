-- ctest, read from its output: CMake's own `make test` starts it by its full path.

local STATUSES = { Passed = "passed", Skipped = "skipped", ["Not Run (Disabled)"] = "skipped" }

---@type agentrun.Runner
return {
  settings = { "CTestCustom.cmake", "CTestConfig.cmake", "CMakeUserPresets.json" },
  builds = { "CMakeLists.txt", "*.cmake", "*.cmake.in", "CMakePresets.json" },
  read = function(seen)
    local tests, open_count, was_seen = {}, 0, false
    for line in seen.output:gsub("\27%[[%d;]*%a", ""):gmatch("[^\r\n]+") do
      local name, result = line:match("^[ %d/]*Test +#%d+: (.-) %.+[ *][ *][ *](%u.*)")
      if name then
        result = result:gsub(" +[%d.]+ sec$", "")
        local status = STATUSES[result] or "failed"
        local message = status == "failed" and result or nil
        table.insert(tests, { id = name, status = status, message = message })
      elseif line:find("^Test project /") then
        open_count, was_seen = open_count + 1, true
      elseif line:find("^%d+%% tests passed") or line:find("^No tests were found!") then
        open_count = open_count - 1
      elseif line:find("^Total Tests: %d") or line:find("^No test configuration file found!") then
        open_count = open_count - 1
      end
    end
    return was_seen and tests or nil, open_count > 0
  end,
}
