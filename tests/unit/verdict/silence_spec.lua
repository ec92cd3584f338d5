local patience = require("agentrun.run.forms.patience")

local SECOND, TIMEOUT = 1000, 600 * 1000

local function tried(seconds, fields)
  fields = fields or {}
  fields.result = { duration_ms = seconds * SECOND }
  return fields
end

describe("a check's silence", function()
  it("may last ten times its longer run, and a share of its timeout", function()
    assert.equal(50 * SECOND, patience.limit(TIMEOUT, tried(5), tried(1)))
    assert.equal(50 * SECOND, patience.limit(TIMEOUT, tried(1), tried(5)))
    assert.equal(30 * SECOND, patience.limit(TIMEOUT, tried(1), tried(600, { has_expired = true })))
    assert.equal(10 * SECOND, patience.limit(60 * SECOND, tried(0), tried(0)))
  end)

  it("has no limit after a failure, or without a run on the old tree", function()
    assert.is_nil(patience.limit(TIMEOUT, tried(1, { problem = "exited with code 1" }), tried(1)))
    assert.is_nil(patience.limit(TIMEOUT, tried(1)))
  end)
end)
