-- Events for the formats' specs, and a way to pass them through a format.

local check = require("agentrun.events.check")

local formats = {}

--- Markup, commands and control sequences for every place that a format writes to.
formats.HOSTILE = table.concat({
  "\27]0;PWNED\7\27[2J\u{9b}31m\u{202e}\0\xff\u{fffe}</pre></details></script></title></svg>",
  "::error::PWNED",
  "  ::add-mask::PWNED\r::stop-commands::PWNED",
  "a ##[error]PWNED #\27[0m#[warning]PWNED %0A::error::PWNED",
  "EOF",
  "status=PWNED",
  "```",
  "````````",
  "\"'><script>document.title='PWNED'</script><img src=x onerror=\"document.title='PWNED'\">",
  "",
  "# @octocat #1 ![x](https://example.com/x.png) [x](https://example.com) www.example.com | `",
  "/merge",
  "]]> &lt; <!-- --> <a href='https://example.com'>PWNED</a>",
}, "\n")

function formats.view(fields)
  local view = { state = {}, terminal = false, color = false, columns = 80, rows = 24 }
  view.elapsed_ms = 0
  for key, value in pairs(fields or {}) do
    view[key] = value
  end
  return view
end

--- What the format writes for these events once they are checked, and the view afterwards.
function formats.render(name, events, view_fields)
  local format = require("agentrun.report.formats." .. name)
  local render = type(format) == "table" and format.event or format
  local view, parts = formats.view(view_fields), {}
  for _, event in ipairs(events) do
    parts[#parts + 1] = render(check(event), view)
  end
  return table.concat(parts), view
end

--- Gives each event the fields that all have, with `step_ms` between their times.
function formats.stamp(events, step_ms)
  for index, event in ipairs(events) do
    local ms = (index - 1) * (step_ms or 1000)
    event.schema = 1
    event.time = os.date("!%Y-%m-%dT%H:%M:%S", 1791118800 + ms // 1000)
      .. (".%03dZ"):format(ms % 1000)
  end
  return events
end

formats.PATCH = [[
diff --git a/src/cart.js b/src/cart.js
--- a/src/cart.js
+++ b/src/cart.js
@@ -10,3 +10,4 @@ export function total(items) {
   const sum = items.reduce((sum, item) => sum + item.price, 0);
-  return sum * (1 + TAX);
+  // Prices are in cents.
+  return Math.round(sum * (1 + TAX));
 }
]]

--- A run with one of everything, which ends with a failed check.
function formats.sample()
  local usage = { input_tokens = 3500, output_tokens = 900, cost_usd = 0.0437 }
  usage.cache_read_tokens, usage.cache_write_tokens = 41800, 20000
  -- stylua: ignore
  return formats.stamp({
    { type = "start", runtime = "claude-code", sandbox = "bubblewrap", model = "opus",
      run_id = "r1", cwd = "/home/me/shop", network = { mode = "none", allow = {} } },
    { type = "prompt", text = "Fix the cart test\nand nothing else", images = {} },
    { type = "text", text = "I will look at the test first." },
    { type = "usage", model = "opus", input_tokens = 3000, output_tokens = 400,
      cache_read_tokens = 0, cache_write_tokens = 20000, context_tokens = 23000 },
    { type = "subagent_start", id = "s", number = 1, kind = "Explore", model = "haiku",
      description = "Find the total" },
    { type = "tool_start", id = "a", parent = "s", name = "Grep", summary = "Grep: total" },
    { type = "tool", id = "a", parent = "s", name = "Grep", summary = "Grep: total",
      kind = "search", error = false, output = "src/cart.js:9", duration_ms = 12 },
    { type = "subagent_end", id = "s", status = "finished", duration_ms = 12400,
      usage = { input_tokens = 50, output_tokens = 7 } },
    { type = "tool_start", id = "b", name = "Bash", summary = "Bash: npm ci",
      input = { command = "npm ci --no-audit" } },
    { type = "network", host = "api.example.com", port = 443, allowed = true },
    { type = "network", host = "cdn.example.com", port = 443, allowed = false,
      reason = "not_allowed" },
    { type = "tool", id = "b", name = "Bash", summary = "Bash: npm ci", kind = "shell",
      error = true, output = "403 Forbidden", duration_ms = 2100 },
    { type = "notice", level = "warning", code = "retry", message = "overloaded; trying again" },
    { type = "usage", model = "opus", input_tokens = 500, output_tokens = 500,
      cache_read_tokens = 41800, cache_write_tokens = 0, context_tokens = 42300 },
    { type = "changes", files = {
      { path = "src/cart.js", kind = "modified", added_lines = 2, removed_lines = 1 },
      { path = "logo.png", kind = "added" } } },
    { type = "check", kind = "check", name = "npm test", passed = false,
      detail = "not ok 3 - rounds the total\n1 failing", duration_ms = 1200 },
    { type = "check", kind = "policy", name = "only_paths", passed = true, detail = "",
      duration_ms = 0 },
    { type = "end", status = "failed", reason = "check", detail = "check failed: npm test",
      advice = "Sharpen the prompt and run it again.", duration_ms = 31300, usage = usage,
      exit_code = 0, result = "The total is now rounded.", session_id = "abc" },
  })
end

--- A run whose checks pass only because the agent changed a test and skipped another.
function formats.review()
  local diff =
    "@@ -7,2 +7,2 @@\n it('rounds', () =>\n-  equal(total, 108));\n+  equal(total, 107.9));\n"
  -- stylua: ignore
  return formats.stamp({
    { type = "start", runtime = "claude-code", sandbox = "bubblewrap", run_id = "r1" },
    { type = "prompt", text = "Fix the cart test", images = {} },
    { type = "check", kind = "check", name = "npm test", passed = true, duration_ms = 1200 },
    { type = "tests", summary = "2 tests pass only as the agent changed them",
      tests = {
        { check = "npm test", id = "cart > rounds", file = "test/cart.js", before = "failed",
          after = "passed", original = "failed", is_doubted = true },
        { check = "npm test", id = "cart > taxes", before = "passed", after = "skipped",
          is_doubted = true },
        { check = "npm test", id = "cart > is new", after = "passed" } },
      files = { { path = "test/cart.js", kind = "modified", role = "test", diff = diff } } },
    { type = "end", status = "review", reason = "tests_changed", detail = "the tests were changed",
      duration_ms = 9000, exit_code = 0, result = "It passes.", agent = { status = "finished" } },
  })
end

--- The samples, with every string replaced that an agent, a project or a file could choose.
function formats.hostile(text)
  local function replace(fields)
    for key, value in pairs(fields) do
      if type(value) == "table" then
        replace(value)
      elseif type(value) == "string" and key ~= "type" and key ~= "id" and key ~= "parent" then
        fields[key] = text or formats.HOSTILE
      end
    end
    return fields
  end
  local events, tests = formats.sample(), formats.review()[4]
  table.insert(events, #events, tests)
  events[#events - 3].failing = { { id = text or formats.HOSTILE, message = "" } }
  tests.tests[1].id = text or formats.HOSTILE
  return replace(events)
end

--- The sample, with this many more tool calls, each with its usage.
function formats.long(count, output)
  local events, sample = {}, formats.sample()
  table.move(sample, 1, 3, 1, events)
  for number = 1, count do
    local id, summary = "t" .. number, "Bash: make step-" .. number
    local context = 9000 + number % 1500 * 110
    -- stylua: ignore
    table.move({
      { type = "usage", model = "opus", input_tokens = 300, output_tokens = number % 7 * 200,
        cache_read_tokens = context, cache_write_tokens = 900, context_tokens = context + 1200 },
      { type = "tool_start", id = id, name = "Bash", summary = summary },
      { type = "tool", id = id, name = "Bash", summary = summary, kind = "shell",
        error = number % 97 == 0, output = output or "ok", duration_ms = number % 13 * 70 },
    }, 1, 3, #events + 1, events)
  end
  return formats.stamp(table.move(sample, 4, #sample, #events + 1, events), 400)
end

return formats
