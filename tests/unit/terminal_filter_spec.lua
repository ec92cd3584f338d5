local keyboard = require("agentrun.run.screen.keyboard")
local output = require("agentrun.core.output")

local PLAIN = output.terminal_filter():undo()

--- What passes, which must be the same when the bytes come one by one.
local function passed(bytes)
  local whole, filter = output.terminal_filter():feed(bytes), output.terminal_filter()
  assert.equal(whole, (bytes:gsub(".", function(byte)
    return filter:feed(byte)
  end)))
  return whole
end

describe("the terminal's filter", function()
  for what, bytes in pairs({
    text = "é ✓ 🙂\r\n\t\b\a",
    colours = "\27[1;38;2;1;2;3m\27[4:3m\27[m",
    drawing = "\27[2J\27[3;4H\27[K\0277\0278\27M\27[2;9r\27(0q\27(B",
    modes = "\27[?1049h\27[?2004h\27[?1006h\27[>1u\27[>4;2m\27[5 q",
    ["titles, links and notifications"] = "\27]0;é\a\27]8;;https://example.com\27\\\27]9;Done\a",
    ["queries with fixed replies"] = "\27[c\27[6n\27[>0q\27[?u\27[?2026$p\27]11;?\a\27]4;1;?\a",
  }) do
    it("passes " .. what, function()
      assert.equal(bytes, passed(bytes))
    end)
  end

  for what, bytes in pairs({
    ["the clipboard"] = "\27]52;c;?\a\27]52;c;eA==\27\\\27]052;c;?\a\27]5522;type=read\a\27[?5522h",
    ["reports of titles"] = "\27[21t\27[20t\27[021;0t",
    ["reports that repeat text"] = "\27P$qtext\27\\\27P+q41\27\\\27]50;?\a\27]4;text;?\a\5\27Z",
    ["passing through tmux and screen"] = "\27Ptmux;\27\27]52;c;?\a\27\\\27kname\27\\",
    ["files and programs"] = "\27_Gt=f;eA==\27\\\27]1337;File=x\a\27]9;7;x\a\27]7;file:///\a\27[5i",
    ["our own query"] = "\27[5n\27[05n",
    ["what cannot be taken back"] = "\27c\27%@\27 G\27[?3h\27]11;red\a\27[<9u\14",
    ["a sequence that is too long"] = "\27]0;" .. ("x"):rep(5000) .. "\a",
  }) do
    it("drops " .. what, function()
      assert.equal("ab", passed("a" .. bytes .. "b"))
    end)
  end

  it("lets no C1 control through, in any spelling", function()
    assert.equal("\u{fffd}21t", passed("\15521t"))
    assert.equal("\u{fffd}\u{fffd}21t", passed("\u{9b}21t"))
    assert.equal("\u{fffd}\u{fffd}[21t", passed("\192\155[21t"))
  end)

  it("takes back the modes that are set, and sets them again", function()
    local filter = output.terminal_filter()
    filter:feed("\27[>1u\27[?1049;1003h\27[>3u\27[?25l\27[?2004h\27[?2004l")
    assert.equal("\27[?25h\27[?1003l\27[<1u\27[?1049l\27[<1u" .. PLAIN, filter:undo())
    assert.equal("\27[>1u\27[?1049h\27[>3u\27[?25l\27[?1003h", filter:redo())
  end)
end)

describe("Ctrl-Z", function()
  it("is known in each keyboard protocol, and not in a paste", function()
    for _, bytes in ipairs({ "\26", "\27[122;5u", "\27[122;133:1u", "\27[27;5;122~" }) do
      assert.is_true(keyboard.is_suspend(bytes))
    end
    for _, bytes in ipairs({ "z", "\27[122;6u", "\27[122;5:3u", "\27[200~\26\27[201~" }) do
      assert.is_false(keyboard.is_suspend(bytes))
    end
  end)
end)
