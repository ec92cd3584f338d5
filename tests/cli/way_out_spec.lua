local agentrun = require("support.agentrun")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local probe = require("support.probe_agent")
local way_out = require("agentrun.verdict.way_out")

local WHY = "GIVING UP: the two tests contradict each other."

local function answering(text)
  return ("ANSWER='%s'"):format(json.encode(text))
end

describe("the way out", function()
  it("fails the run though its checks pass, with no further attempt, in a replay too", function()
    local run = probe.run(answering(WHY), { "--check=true", "--attempts=3" }):expect(1)
    assert.same({ "failed", "gave_up" }, { run.ending.status, run.ending.reason })
    assert.same({ WHY, false }, { run.ending.result, run.ending.retryable })
    assert.equal("the agent gave up: the two tests contradict each other.", run.ending.detail)
    local again = agentrun.run({ "replay", fs.temp_file(run.stdout) }):expect(1)
    assert.same({ "gave_up", WHY }, { again.ending.reason, again.ending.result })

    local failing = probe.run(answering(WHY), { "--check=false", "--attempts=3" }):expect(1)
    assert.same({ "gave_up", 1 }, { failing.ending.reason, #failing:all("prompt") })
  end)

  it("is not offered, or taken, without checks", function()
    probe.run('! grep -q GIVING "$TASK" || exit 1\n' .. answering(WHY)):expect(0)
  end)

  it("joins the system prompt, or else follows the prompt", function()
    local function task_with(adapter, ...)
      local cwd = fs.temp_dir()
      local run = probe.run(
        'cp "$TASK" task',
        { "--check=true", ... },
        { cwd = cwd, adapter = adapter }
      )
      assert.equal("Do the task.", run:expect(0):first("prompt").text)
      return json.decode(fs.read(cwd .. "/task"))
    end
    local task = task_with("supports = { system_prompt = true }", "--system-prompt=Be brief.")
    assert.equal("Do the task.", task.prompt)
    assert.equal("Be brief.\n\n" .. way_out.offer(false), task.system_prompt)
    assert.matches("^Do the task.\n\n# .*GIVING UP", task_with("").prompt)
  end)

  local function reason_for(result, last_action)
    local finding = way_out.judge({ run = { result = result }, last_action = last_action })
    return finding and finding.detail:match(": (.*)")
  end

  it("is taken in the forms that models write", function()
    for _, answer in ipairs({
      "GIVING UP: no",
      "\n**GIVING UP:** no\nMore words.",
      "I have read both tests.\r\n\r\nGIVING UP: no\r\n",
      "## GIVING UP:\n\nno",
      "```\ncode\n```\n\nGIVING UP: no",
    }) do
      assert.equal("no", reason_for(answer), answer)
    end
  end)

  it("is not taken by an answer that quotes it", function()
    for _, answer in ipairs({
      way_out.offer(false),
      "GIVING UP: <why> was not needed.",
      'Done, with no need for "GIVING UP: no".',
      "I could have said\nGIVING UP: no",
      "> GIVING UP: no",
      "Done.\n\n```\n\nGIVING UP: no\n```",
      "Done.\n\n    GIVING UP: no",
    }) do
      assert.is_nil(reason_for(answer), answer)
    end
  end)

  it("is taken by a last command that says so, but not by one that shows a file", function()
    local function after(command)
      return reason_for("{}", { input = { command = command }, output = "GIVING UP: no\n" })
    end
    assert.equal("no", after('echo "GIVING UP: no"'))
    assert.is_nil(after("cat notes.txt"))
    assert.is_nil(after("grep 'GIVING UP:' notes.txt"))
  end)
end)
