-- What makes a tiny Go project quick to test.
local go_project = {}

go_project.FLAGS = "-gcflags=all=-N -ldflags=-w -vet=off"

--- Compiling the standard library takes longer than all of the tests, so it is kept with the tools.
function go_project.shared_cache()
  return os.getenv("AGENTRUN_TEST_CACHE") .. "/go-build"
end

return go_project
