local formats = require("support.formats")
local rich = require("agentrun.report.formats.rich")
local terminal = require("agentrun.base.text.terminal")

--- The rows that a tick draws after the sample's first `count` events.
local function rows_after(count, view_fields, events)
  view_fields.terminal = true
  local _, view =
    formats.render("rich", table.move(events or formats.sample(), 1, count, 1, {}), view_fields)
  view.elapsed_ms = 65000
  local rows = {}
  for row in terminal.clean(rich.tick(view)):gmatch("[^\n]+") do
    rows[#rows + 1] = row
  end
  return rows
end

describe("the rich format", function()
  it("equals text off a terminal", function()
    assert.equal(
      formats.render("text", formats.sample()),
      (formats.render("rich", formats.sample()))
    )
  end)

  it("has a status bar, and a row for each running subagent", function()
    assert.same({ "⠋ main  opus  1:05" }, rows_after(3, {}))
    assert.same({
      "subagent  1 running",
      "⠋ explore#1  haiku  Find the total  Grep: total  1:05",
      "⠋ main  opus  1:05  in 23.0k  cached 0%  ctx 23.0k",
    }, rows_after(6, {}))
    assert.same({
      "subagent  0 running",
      "⠋ main  opus  Bash: npm ci  1:05  in 23.0k  cached 0%  ctx 23.0k",
    }, rows_after(9, {}))
  end)

  it("says that the work is being checked, until the agent goes on", function()
    local events = {
      { type = "changes", files = {} },
      { type = "check", kind = "check", name = "make", passed = true },
      { type = "prompt", text = "Again" },
    }
    assert.same({ "⠋ checking  1:05" }, rows_after(2, {}, events))
    assert.equal("⠋ main  1:05", table.remove(rows_after(3, {}, events)))
  end)

  it("drops whole figures from a narrow status bar", function()
    assert.same({ "⠋ main  1:05  in 23.0k" }, rows_after(4, { columns = 34 }))
  end)

  it("fits any terminal", function()
    local events = formats.hostile(("日本\t語🙂"):rep(30))
    events[3].text = "one line"
    for _, rows in ipairs({ 1, 2, 3, 5, 24 }) do
      for columns = 1, 100, 3 do
        local drawn = rows_after(6, { columns = columns, rows = rows }, events)
        assert.is_true(#drawn >= 1 and #drawn <= rows)
        for _, row in ipairs(drawn) do
          assert.is_true(terminal.width(row) <= math.max(1, columns - 3), row)
        end
      end
    end
  end)

  it("keeps the newest three texts expanded", function()
    local events = {}
    for index = 1, 4 do
      events[index] = { type = "text", text = index .. "\nmore" }
    end
    local _, view = formats.render("rich", { table.unpack(events, 1, 3) }, { terminal = true })
    assert.equal(
      "[main] text 1 …\n"
        .. ("[main] text %d\n    more\n"):rep(3):format(2, 3, 4)
        .. "⠋ main  0:00",
      terminal.clean(rich.event(events[4], view))
    )
  end)

  it("shows stderr in whole clean lines, and its unfinished last line at the end", function()
    local view = formats.view({ terminal = true })
    assert.is_nil(rich.stderr("a\27[3", view))
    assert.equal("ab\n\n⠋ main  0:00", terminal.clean(rich.stderr("1mb\n\nc", view)))
    assert.equal(
      "c\n[end] failed\n",
      terminal.clean(rich.event({ type = "end", status = "failed" }, view))
    )
    assert.is_nil(rich.tick(view))
    assert.equal("late\n", rich.stderr("late\7\n", view))
  end)
end)
