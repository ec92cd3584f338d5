local json = require("agentrun.core.json")
local redact = require("agentrun.base.text.redact")

describe("redact", function()
  it("masks each value, and overlapping ones whole", function()
    local redactor = redact.new({ "a.c%1", "abcd", "cdef", "" })
    assert.equal("axc%1 [redacted] [redacted]!", redactor:text("axc%1 a.c%1 abcdef!"))
  end)

  it("leaves a value's ending alone", function()
    assert.equal(
      "Q12345 bQ12345 [redacted]",
      redact.new({ "aQ12345" }):text("Q12345 bQ12345 aQ12345")
    )
  end)

  it("masks a value as JSON spells it", function()
    local value = 'p"a/s\\s\né😀'
    local redactor = redact.new({ value })
    assert.equal('"[redacted]"', redactor:text(json.encode(value)))
    assert.equal('"\\"[redacted]\\""', redactor:text(json.encode(json.encode(value))))
    assert.equal('"[redacted]"', redactor:text(require("cjson").encode(value)))
    assert.equal("[redacted]", redactor:text([[p\"a/s\\s\n\u00e9\ud83d\ude00]]))
  end)

  it("holds back only what may become a value", function()
    local redactor = redact.new()
    local filter = redactor:stream()
    redactor:add("secret")
    assert.equal("plain text", filter("plain text"))
    assert.equal("a ", filter("a sec"))
    assert.equal("[redacted]", filter("ret"))
    assert.equal("", filter("se"))
    assert.equal("sea ", filter("a s"))
    assert.equal("s", filter())
  end)

  it("gives the same text however a stream is cut", function()
    math.randomseed(11)
    local function random_text(length)
      return (
        ("."):rep(length):gsub(".", function()
          return math.random(2) == 1 and "x" or "y"
        end)
      )
    end
    for _ = 1, 1000 do
      local values = { random_text(math.random(2, 6)), random_text(math.random(2, 6)) }
      local redactor, text = redact.new(values), random_text(40)
      local filter = redactor:stream()
      local output = text:gsub("." .. (".?"):rep(math.random(0, 5)), filter) .. filter()
      assert.equal(redactor:text(text), output)
      assert.is_nil(output:find(values[1]) or output:find(values[2]))
    end
  end)
end)

describe("a redactor of fingerprints", function()
  it("masks the same values, however a stream is cut, and holds none of them", function()
    local prints = redact.new({ "hunter2-hunter2" }):fingerprints()
    assert.not_matches("hunter", require("agentrun.core.json").encode(prints))
    local text = "a hunter2-hunter2 b hunter3-hunter2"
    for cut = 0, #text do
      local mask = redact.new({}, prints):stream()
      local masked = mask(text:sub(1, cut)) .. mask(text:sub(cut + 1)) .. mask()
      assert.equal("a [redacted] b hunter3-hunter2", masked)
    end
  end)
end)
