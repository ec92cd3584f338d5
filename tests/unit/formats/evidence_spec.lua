local formats = require("support.formats")

local function proved()
  local events = formats.review()
  local tests, summary = events[4], "1 test failed before and passes now"
  tests.summary, tests.evidence, tests.tests = summary, "proved", {}
  events[5] = { type = "end", status = "finished", evidence = "proved", evidence_detail = summary }
  return events
end

for _, name in ipairs({ "text", "rich", "markdown", "github", "junit", "html" }) do
  describe("the evidence in the " .. name .. " format", function()
    it("names the doubted tests and the changed lines", function()
      local shown = formats.render(name, formats.review())
      for _, part in ipairs({
        "2 tests pass only as the agent changed them",
        "rounds.-fails as it was",
        "taxes.-is now skipped",
        "test/cart.js.-equal%(total, 108%).-equal%(total, 107.9%)",
      }) do
        assert.matches(part, shown)
      end
      assert.not_matches("is new", shown)
    end)

    it("does not say of a test that fails that it passes", function()
      local events = formats.review()
      events[4].tests[1].after = "failed"
      assert.matches("rounds.-fails, though its check passes", (formats.render(name, events)))
    end)

    it("says what an honest run has shown, and leaves its test files alone", function()
      local shown = formats.render(name, proved())
      assert.matches("1 test failed before and passes now", shown)
      assert.not_matches("107.9", shown)
    end)

    it("still lists the changes that were accepted", function()
      local events = proved()
      events[4].accepted = true
      assert.matches("107.9", (formats.render(name, events)))
    end)

    it("shows the changed lines where no test could be read", function()
      local events = formats.review()
      events[4].tests = {}
      assert.matches("107.9", (formats.render(name, events)))
    end)

    it("shows a failure that came long before the end of the output", function()
      local events = formats.sample()
      events[#events - 2].excerpt = "not ok 1 early"
      local shown = formats.render(name, events)
      assert.is_true(shown:find("not ok 1 early") < shown:find("not ok 3"))
    end)

    it("names a failed check's tests before its output", function()
      local events = formats.sample()
      events[#events - 2].failing = { { id = "the-total", message = "108 expected\nat line 3" } }
      local shown = formats.render(name, events)
      assert.is_true(shown:find("the%-total[^\n]-108 expected") < shown:find("not ok 3"))
    end)
  end)
end

describe("the github format", function()
  it("annotates the first changed line", function()
    local annotation = "::error title=agentrun%3A test modified,file=test/cart.js,line=8::"
    assert.matches(annotation, formats.render("github", formats.review()), 1, true)
  end)

  it("gives the evidence as outputs", function()
    local _, view = formats.render("github", proved())
    local outputs = require("agentrun.report.formats.github").appendices(view).GITHUB_OUTPUT
    assert.matches("evidence=proved\nsummary=1 test failed before and passes now\n", outputs)
  end)
end)
