local async = require("agentrun.base.async")
local client = require("agentrun.worker.client")
local fs = require("support.fs")

if require("agentrun.core.system").platform ~= "linux" then
  return pending("only Linux lists descriptors in /proc")
end

describe("a worker", function()
  it("holds none of the files that were open when it started", function()
    local _ <close> = assert(io.tmpfile())
    local descriptors = async.run(function()
      local worker = assert(client.start())
      assert.is_true((worker:call("hooks.set_run", { fields = {} })))
      local open = fs.list(("/proc/%d/fd"):format(worker.process:pid()))
      worker:close()
      return open
    end)
    assert.same({ "0", "1", "2", "3" }, descriptors)
  end)
end)
