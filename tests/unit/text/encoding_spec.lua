local encoding = require("agentrun.base.text.encoding")

describe("encoding.decode", function()
  it("reads UTF-8, and UTF-16 with a byte order mark", function()
    assert.equal("", encoding.decode(""))
    assert.equal("é\r\n", encoding.decode("\u{FEFF}é\r\n"))
    assert.equal("aé😀", encoding.decode("\xFF\xFEa\0\xE9\0\x3D\xD8\0\xDE"))
    assert.equal("aé😀", encoding.decode("\xFE\xFF\0a\0\xE9\xD8\x3D\xDE\0"))
  end)

  it("names what it cannot read", function()
    for bytes, message in pairs({
      ["a\ncaf\xE9"] = "line 2 is not valid UTF%-8",
      ["a\0b\0"] = "NUL byte; save it as UTF%-8",
      ["\xFF\xFEa"] = "damaged UTF%-16",
      ["\xFF\xFE\x3D\xD8"] = "damaged UTF%-16",
      ["\xFF\xFE\0\0a\0\0\0"] = "damaged UTF%-16",
    }) do
      assert.matches(message, select(2, encoding.decode(bytes)))
    end
  end)
end)

describe("encoding.base64", function()
  it("pads as RFC 4648 does", function()
    local vectors = { [""] = "", f = "Zg==", fo = "Zm8=", foo = "Zm9v", foob = "Zm9vYg==" }
    for bytes, text in pairs(vectors) do
      assert.equal(text, encoding.base64(bytes))
      assert.equal(bytes, encoding.from_base64(text))
    end
  end)

  it("is read in either alphabet, and nothing else is", function()
    assert.equal("\xFB\xFF", encoding.from_base64("-_\n8"))
    assert.is_nil(encoding.from_base64("Zm9v!AAA"))
    assert.is_nil(encoding.from_base64("Zm9vY"))
  end)

  it("encodes any length and any byte", function()
    for count = 30, 66 do
      assert.equal(
        ("+/8A"):rep(count) .. "/w==",
        encoding.base64(("\xFB\xFF\0"):rep(count) .. "\xFF")
      )
    end
  end)
end)

describe("the head of a text", function()
  it("ends between characters", function()
    for max_bytes, head in ipairs({ "a", "a", "a", "a€", "a€b", "a€b" }) do
      assert.equal(head, encoding.head("a€b", max_bytes))
    end
  end)
end)
