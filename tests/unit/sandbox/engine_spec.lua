local async = require("agentrun.base.async")
local engines = require("agentrun.sandbox.container.engine")
local fs = require("support.fs")

describe("saving a container", function()
  for listed, used in pairs({ ["--no-pause"] = "--no-pause", ["-p, --pause"] = "--pause=false" }) do
    it("passes " .. used .. " to an engine whose help lists " .. listed, function()
      local program = '#!/bin/sh\nif [ "$2" = --help ]; then echo "  %s  ..."; else echo "$@"; fi\n'
      local engine =
        assert(engines.find("docker", { fs.temp_dir({ docker = program:format(listed) }) }))
      assert.equal(
        ("commit %s box tag\n"):format(used),
        async.run(engine.commit, engine, "box", "tag")
      )
    end)
  end
end)
