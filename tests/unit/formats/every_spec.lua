local check = require("agentrun.events.check")
local formats = require("support.formats")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")

local function is_clean(text)
  return utf8.len(text) and not (text:find("[\0-\8\11-\31]") or text:find("\u{202e}"))
end

--- The sample, with every field but the type set to `value`.
local function mistyped(value)
  local events = formats.sample()
  for _, event in ipairs(events) do
    for key in pairs(event) do
      event[key] = key == "type" and event.type or value
    end
  end
  return events
end

--- About how much a value holds. The collector's own count jumps with Lua's table of strings.
local function bytes_in(value, seen)
  if type(value) ~= "table" or seen[value] then
    return type(value) == "string" and #value + 16 or 16
  end
  seen[value] = true
  local bytes = 0
  for key, item in pairs(value) do
    bytes = bytes + bytes_in(key, seen) + bytes_in(item, seen)
  end
  return bytes
end

--- The memory that a format holds after this many rounds of a subagent at work.
local function kibibytes_after(name, rounds, view_fields)
  local format = require("agentrun.report.formats." .. name)
  local render, view = type(format) == "table" and format.event or format, formats.view(view_fields)
  local events = tables.collect(formats.sample(), check)
  for round = 1, rounds do
    for index = 3, #events - 1 do
      local event = events[index]
      event.id = event.id and event.id:sub(1, 1) .. round
      event.parent = event.parent and "s" .. round
      event.host = event.host and round .. ".example.com"
      render(event, view)
    end
  end
  return bytes_in(view.state, {}) / 1024
end

for _, name in ipairs(require("agentrun.config.format_names")) do
  describe("the " .. name .. " format", function()
    if name ~= "result" then
      for _, status in ipairs({ "rejected", "running", "paused" }) do
        it("shows a lone end that is " .. status, function()
          local ending = { type = "end", status = status, detail = "no login" }
          local shown = formats.render(name, { ending }):lower()
          assert.truthy(shown:find(status, 1, true))
        end)
      end
    end

    if name ~= "jsonl" then
      it("ignores events of an unknown type", function()
        local events = formats.sample()
        table.insert(events, 3, { type = "thought", text = "hm" })
        assert.equal(formats.render(name, formats.sample()), (formats.render(name, events)))
      end)
    end

    it("survives fields of the wrong type", function()
      local values = { true, false, 7, -1.5, 1e300, "", "x", {}, { 1, { 2 } }, json.null }
      for _, value in ipairs(values) do
        assert.truthy(is_clean((formats.render(name, mistyped(value), { diff = "x" }))))
        assert.is_string((formats.render(name, mistyped(value), { terminal = true })))
      end
    end)

    if name ~= "result" and name ~= "jsonl" then
      it("writes no control character", function()
        local shown = formats.render(name, formats.hostile(), { diff = formats.HOSTILE })
        assert.truthy(shown:find("PWNED"))
        assert.truthy(is_clean(shown))
      end)
    end

    if name ~= "html" then
      it("holds no more of a long run than of a short one", function()
        local view_fields = { terminal = true }
        local short = kibibytes_after(name, 550, view_fields)
        assert.near(short, kibibytes_after(name, 1100, view_fields), 16)
      end)
    end
  end)
end

describe("the jsonl format", function()
  it("writes an event as one line, with its keys in order", function()
    local event = setmetatable({ type = "text", text = "a\nb" }, json.shape({ "type", "parent" }))
    local line = '{"type":"text","parent":null,"text":"a\\nb"}\n'
    assert.equal(line, require("agentrun.report.formats.jsonl")(event, formats.view()))
    assert.same(
      { line .. line, "" },
      { json.encode_lines({ event, event }), json.encode_lines({}) }
    )
  end)
end)

describe("ignored and unread changes", function()
  for _, name in ipairs({ "text", "github", "markdown", "pr", "html" }) do
    it("are marked in " .. name .. ", and the ignored ones counted apart", function()
      local files = {
        { path = "node_modules/", kind = "modified", ignored = true, rebuilt = true },
        { path = "a.c", kind = "modified", added_lines = 3, removed_lines = 1 },
        { path = "dump.sql", kind = "added", unread = true },
      }
      local events = { { type = "changes", files = files }, { type = "end", status = "finished" } }
      local text = formats.render(name, formats.stamp(events))
      assert.matches("2 files, 1 ignored.*a%.c.*not read.*ignored, can be rebuilt", text)
    end)
  end
end)
