local formats = require("support.formats")
local need = require("support.need")
local process = require("support.process")

local function as_html(markdown)
  local argv = { need("cmark-gfm"), "--unsafe", "-e", "autolink", "-e", "table" }
  return process.run(argv, { stdin = markdown }).stdout
end

--- The title and the body.
local function render(events)
  return formats.render("pr", events):match("^([^\n]+)\n\n(.*)$")
end

local function title_for(prompt, result)
  return (render({ { type = "prompt", text = prompt }, { type = "end", result = result } }))
end

local function assert_in_order(text, parts)
  local position = 1
  for _, part in ipairs(parts) do
    position = assert(text:find(part, position, true), part)
  end
end

describe("the pr format", function()
  it("tells the verdict, the cost, the work, the checks, refused hosts and the task", function()
    local title, body = render(formats.sample())
    assert.equal("Fix the cart test", title)
    assert_in_order(as_html(body), {
      "agentrun: failed",
      "cost <strong>$0.0437</strong>",
      "The total is now rounded.",
      "<code>npm test</code> <strong>failed</strong>",
      "<code>cdn.example.com:443</code>",
      "modified <code>src/cart.js</code>",
      "<summary>Task</summary>",
    })
  end)

  it("publishes no key from the prompt or the answer", function()
    local text = "Use ghp_" .. ("a1B2c3"):rep(6)
    local title, body =
      render({ { type = "prompt", text = text }, { type = "end", result = "Done.\n" .. text } })
    assert.equal("Done.", title)
    assert.matches("holds a secret (GitHub token)", body, 1, true)
    assert.not_matches("ghp_", body)
  end)

  it("shows the lines of tests in doubt, and only names the other changed tests", function()
    assert.matches("#### Test changes.*```diff", (select(2, render(formats.review()))))
    local file = { path = "a_test.go", kind = "added", role = "test", diff = "+func TestA" }
    local _, body = render({
      { type = "tests", summary = "1 test was fixed", evidence = "proved", files = { file } },
      { type = "end", status = "finished", evidence = "proved" },
    })
    assert_in_order(body, { "1 test was fixed", "#### Test changes", "`a_test.go` (`added test`)" })
    assert.not_matches("TestA", body)
  end)

  it("says so if nothing was checked", function()
    assert.matches("None ran", (select(2, render({ { type = "end", status = "finished" } }))))
    assert.not_matches("None ran", (select(2, render(formats.sample()))))
  end)

  it("takes the title from the first line with a word", function()
    assert.equal(
      "Round a < b in C# too",
      title_for("\u{feff}\r\n---\r\n## Round a < b\tin C# too \r\nx")
    )
    assert.equal("Rounded.", title_for("", "Rounded.\nMore."))
    assert.equal("Changes by agentrun", title_for(" "))
  end)

  for _, text in ipairs({
    "Ask @octocat, @@octocat and @org/team",
    "Fixes #1, closes org/repo#2, resolves GH-3 and gh-4",
    "Fixes https://example.com/org/repo/issues/1, see www.example.com or a@example.com",
    "[a](b) ![c](d) [skip ci] <img src=x> <<b> <!-- &commat;octocat &#35;1",
    "[a]: b",
  }) do
    it("keeps as text: " .. text, function()
      local title, body = render(formats.hostile(text))
      assert.equal(text, (title:gsub("\u{200b}", "")))
      local outside = assert(as_html(title):match("^<p>([^<]*)</p>\n$"))
        .. as_html(body):gsub("<code[^>]*>[^<]*</code>", "")
      for _, acts in ipairs({ "@%w", "#%d", "[Gg][Hh]%-%d", "://", "%[skip", "<[ai!]" }) do
        assert.not_matches(acts, outside)
      end
    end)
  end

  it("closes no issue as the message of a squash, where code is not quoted", function()
    local _, body = render(formats.hostile("Fixes #1, @octocat [skip ci]"))
    assert.matches("F\u{200b}ixes #1, @\u{200b}octocat [s\u{200b}kip ci]", body, 1, true)
    for _, acts in ipairs({ "Fixes", "@o", "%[skip" }) do
      assert.not_matches(acts, body)
    end
  end)

  it("fits GitHub's limits, and marks what is cut", function()
    local title, body = render(formats.hostile(("@a"):rep(50000)))
    assert.is_true(utf8.len(title) <= 256 and #body <= 60000)
    assert.matches("…$", title)
    assert.matches("…\n ```", body)
  end)

  it("says when a whole part does not fit", function()
    local long, events = ("x\n"):rep(50000), {}
    for index = 1, 30 do
      events[index] = { type = "check", name = long, passed = false, detail = long }
    end
    table.insert(events, 1, { type = "prompt", text = long })
    table.insert(events, { type = "end", result = long })
    local _, body = render(events)
    assert.is_true(#body <= 60000)
    assert.matches("left out to fit", body)
  end)
end)
