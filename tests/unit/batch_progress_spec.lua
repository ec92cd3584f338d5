local progress = require("agentrun.batch.progress")

describe("a batch's live cost", function()
  it("has a + once a task's cost is not all known", function()
    local shown, lines = progress.new(2, 1), {}
    function shown.say(_, line)
      table.insert(lines, line)
    end
    local function finish(is_partial)
      local result = { id = "t", status = "finished", detail = "", runs = 1, duration_ms = 1 }
      result.cost_usd, result.is_cost_partial = 1, is_partial
      shown:charge(1)
      shown:finish(result)
      return lines[#lines]:match("%$%S+"), shown:bar(shown.began_ms, 80):match("%$%S+")
    end
    assert.same({ "$1.00", "$1.00" }, { finish(nil) })
    assert.same({ "$1.00+", "$2.00+" }, { finish(true) })
  end)
end)
