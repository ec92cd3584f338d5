local lazy_require = require("agentrun.base.lazy_require")

describe("lazy_require", function()
  local loads

  local function offer(module)
    loads = 0
    package.preload.sample = function()
      loads = loads + 1
      return module
    end
    return lazy_require("sample")
  end

  after_each(function()
    package.preload.sample, package.loaded.sample = nil, nil
  end)

  it("loads a module once, when a field is first read", function()
    local sample = offer({ answer = 42 })
    assert.equal(0, loads)
    assert.equal(42, sample.answer)
    assert.is_nil(sample.other)
    assert.equal(1, loads)
  end)

  it("calls a module that is a function", function()
    assert.same({ "b", "c" }, { offer(select)(2, "a", "b", "c") })
  end)
end)
