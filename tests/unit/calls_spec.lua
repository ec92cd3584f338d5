local calls = require("agentrun.events.calls")
local form = require("agentrun.core.form")
local json = require("agentrun.core.json")

describe("an adapter's calls", function()
  it("come out of JSON as they went in, with only their known fields", function()
    local list = {}
    assert(calls.pack(list, "tool_end", { id = 7, error = false, output = json.null, other = 1 }))
    assert(calls.pack(list, "turn", {}))
    assert(calls.pack(list, "usage", { input_tokens = 3.0, cost_usd = 0.5 }))
    list = json.decode(json.encode(list))

    local ended, second = calls.unpack(list, 1)
    local turn, third = calls.unpack(list, second)
    local usage, after = calls.unpack(list, third)
    assert.same({ call = "tool_end", id = "7", error = false }, ended)
    assert.same({ call = "turn" }, turn)
    assert.same({ call = "usage", input_tokens = 3, cost_usd = 0.5 }, usage)
    assert.equal(#list + 1, after)
  end)

  it("leave nothing of a refused call in the list", function()
    local list = {}
    assert.same({ nil, "id is missing" }, { calls.pack(list, "tool_end", { error = true }) })
    local wrong = { id = "t", output = {} }
    assert.same({ nil, "output cannot be a table" }, { calls.pack(list, "tool_end", wrong) })
    assert.same({}, list)
  end)

  it("are checked again when they are taken out", function()
    assert.same({ call = "session", id = "s" }, (calls.unpack({ "session", "s" }, 1)))
    for message, list in pairs({
      ["id cannot be true"] = { "session", true },
      ["id is missing"] = { "session" },
      ["there is no such call"] = { "end", "s" },
    }) do
      assert.same({ false, message }, { pcall(calls.unpack, list, 1) })
    end
  end)

  it("keep a value as it is only where its field's own check would", function()
    -- stylua: ignore
    local values = {
      true, false, 0, -1, 1 << 50, (1 << 50) + 1, math.mininteger, 2.0, 2.5, "5", "", " a", "a ",
      "a\nb", "\ta", "a\0b", "é", "a\255", ("a"):rep(120), ("a"):rep(121), ("a"):rep(8192),
      ("a"):rep(8193), {},
    }
    for _, name in ipairs({ "tool_start", "tool_end", "usage" }) do
      for field, accept in pairs(calls.FIELDS[name]) do
        for _, value in ipairs(values) do
          local call = calls.check(name, { id = "t", name = "n", [field] = value }) or {}
          assert.equal(accept(value), call[field])
        end
      end
    end
  end)
end)

describe("a form", function()
  it("takes 32 fields, and refuses more or misshapen ones", function()
    local fields = {}
    for index = 1, 32 do
      fields[index] = { name = "field" .. index, accept = tostring }
    end
    assert.same({ field1 = "1" }, (form.new(fields).unpack({ "tag", 1 }, 1)))
    fields[33] = fields[1]
    local wrongs = { fields, { 1 }, { "text" }, { { name = "a" } }, { { accept = type } } }
    for _, wrong in ipairs(wrongs) do
      assert.has_error(function()
        form.new(wrong)
      end)
    end
  end)
end)
