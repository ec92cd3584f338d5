local projects = require("support.projects")

local TEST = [[
package app

import (
	"example.com/greet"
	"testing"
)

func TestGreet(t *testing.T) {
	if greet.Word != "hello" {
		t.Fail()
	}
}
]]

local WARM = [[
cd ~/proxy
mkdir -p example.com/greet/@v
cp example.com/greet@v1.0.0/go.mod example.com/greet/@v/v1.0.0.mod
echo '{"Version":"v1.0.0"}' > example.com/greet/@v/v1.0.0.info
jar -cMf example.com/greet/@v/v1.0.0.zip example.com/greet@v1.0.0/*
cd ~/code/app
go env -w GOPROXY=off GOFLAGS="-modcacherw -gcflags=all=-N -ldflags=-w -vet=off"
GOPROXY=file://$HOME/proxy GOSUMDB=off go mod tidy
rm -r ~/proxy
go test -vet=off ./...
]]

projects.describe("Go", {
  path = function()
    return { projects.tool("AGENTRUN_TEST_COMPILERS") .. "/bin" }
  end,
  home = {
    [".netrc"] = "machine example.com login user password dummy\n",
    ["proxy/example.com/greet@v1.0.0/go.mod"] = "module example.com/greet\n",
    ["proxy/example.com/greet@v1.0.0/greet.go"] = 'package greet\n\nconst Word = "hello"\n',
  },
  files = {
    ["go.mod"] = "module example.com/app\n\ngo 1.22\n\nrequire example.com/greet v1.0.0\n",
    ["app_test.go"] = TEST,
  },
  warm = WARM,
  -- What was compiled outside is not compiled again, and `go env -w` holds.
  agent = [[
test "$(go list -f '{{.Stale}}' testing) $(go env GOPROXY)" = "false off"
echo 'package app; const Changed = true' > app.go
]],
  test = "go test -vet=off -count=1 ./...",
  caches = { "go/pkg/mod", ".cache/go-build" },
  logins = { ".netrc" },
  more = function(get_site)
    it("works as the guide says", function()
      local run = get_site().follow("Go", "echo 'package app' > app.go"):expect(0)
      assert.equal("held", run.ending.evidence)
    end)

    it("reads a cache too large to mirror in place, on Landlock", function()
      local site = get_site("landlock")
      site.outside("truncate -s 200M ~/go/pkg/mod/large")
      site.inside("go test -vet=off -count=1 ./...", { "--backend", "landlock" }):expect(0)
    end)
  end,
})
