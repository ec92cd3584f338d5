local formats = require("support.formats")
local github = require("agentrun.report.formats.github")

--- The names of the commands that a runner would find in a log, were it to skip every character
--- that is not ASCII.
local function commands_in(log)
  local names = {}
  for line in log:gsub("[\x80-\xff]", ""):gmatch("[^\r\n]+") do
    names[#names + 1] = line:match("^%s*::([^ :]*)") or line:match("##%[([^] ]*)")
  end
  return names
end

--- Reads GITHUB_OUTPUT as a runner does.
local function outputs_in(text)
  local outputs, next_line = {}, text:gmatch("([^\n]*)\n")
  for line in next_line do
    local name, operator, value = line:match("^([^=<]*)([=<]<?)(.*)$")
    if operator == "<<" then
      local lines = {}
      for body_line in next_line do
        if body_line == value then
          break
        end
        lines[#lines + 1] = body_line
      end
      value = table.concat(lines, "\n")
    end
    assert.is_nil(outputs[name])
    outputs[name] = value
  end
  return outputs
end

local function appendices(events, view_fields)
  return github.appendices(select(2, formats.render("github", events, view_fields)))
end

describe("the github format", function()
  local log = formats.render("github", formats.sample())

  it("puts a tool's output in a group", function()
    assert.truthy(
      log:find(
        "\n::group::[main] tool Bash: npm ci (error)\n403 Forbidden\n::endgroup::\n",
        1,
        true
      )
    )
  end)

  it("annotates the verdict, a failed check and a refused host", function()
    for _, annotation in ipairs({
      "::error title=agentrun%3A failed (check)::check failed: npm test%0ASharpen the prompt",
      "::error title=agentrun%3A check failed::npm test%0Anot ok 3 - rounds the total%0A",
      "::cdn.example.com:443 was refused. To allow it: --allow-host cdn.example.com\n",
    }) do
      assert.truthy(log:find(annotation, 1, true), annotation)
    end
    assert.truthy(log:find("\n%[end%] failed[^\n]*\n$"))
  end)

  it("does not annotate a check that a later attempt passed", function()
    local retried = formats.render("github", {
      { type = "text", text = "done" },
      { type = "check", name = "test", passed = false },
      { type = "text", text = "really done" },
      { type = "check", name = "test", passed = true },
      { type = "end", status = "finished" },
    })
    assert.same({}, commands_in(retried))
  end)

  it("lets no text become a command", function()
    local harmless = commands_in((formats.render("github", formats.hostile(("text\n"):rep(9)))))
    assert.is_true(#harmless > 10)
    for _, text in ipairs({
      formats.HOSTILE,
      ("\u{a0}::error::x\n"):rep(9),
      (":\u{200b}:error::x #\u{200b}#\u{ad}[error]x ###[error]\n"):rep(9),
    }) do
      assert.same(harmless, commands_in((formats.render("github", formats.hostile(text)))))
    end
  end)

  it("lets no stderr become a command, however it is cut", function()
    local text = "::error::x\n ##[error]y\n"
    assert.equal(2, #commands_in(text))
    for cut = 0, #text do
      local view = formats.view()
      local guarded = github.guard_stderr(text:sub(1, cut), view)
        .. github.guard_stderr(text:sub(cut + 1), view)
      assert.same({}, commands_in(guarded))
    end
    assert.equal("std::vector\n", github.guard_stderr("std::vector\n", formats.view()))
  end)

  it("sets the step's outputs and summary", function()
    local files = appendices(formats.sample(), { patch_path = "/tmp/fix.patch" })
    assert.same({
      status = "failed",
      reason = "check",
      evidence = "",
      summary = "",
      result = "The total is now rounded.",
      patch = "/tmp/fix.patch",
    }, outputs_in(files.GITHUB_OUTPUT))
    assert.equal("\n" .. formats.render("markdown", formats.sample()), files.GITHUB_STEP_SUMMARY)
  end)

  it("lets no answer end its own output", function()
    local answer = "a\nEND\nEND_\nEND__\nstatus=finished\n"
    local files = appendices({ { type = "end", status = "failed", result = answer } })
    assert.same(
      { status = "failed", reason = "", evidence = "", summary = "", result = answer, patch = "" },
      outputs_in(files.GITHUB_OUTPUT)
    )
  end)

  it("keeps the answer small enough for an environment variable", function()
    local files = appendices({ { type = "end", status = "finished", result = ("é"):rep(200000) } })
    local result = outputs_in(files.GITHUB_OUTPUT).result
    assert.is_true(#result > 90000 and #result < 128 * 1024)
    assert.truthy(utf8.len(result) and result:find("…$"))
  end)
end)
