local claude = require("support.formats_claude")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")
local tmux = require("support.tmux")

-- The shell outlives agentrun, as a user's does, and notes the terminal's modes on either side.
local SESSION = [[
trap : INT
stty -g >../modes-before
sh -c 'echo $$ >../pid; exec "$@"' sh "$@"
code=$?
stty -g >../modes-after
echo "exit $code"
exec cat
]]

--- Starts agentrun on a terminal, with a runtime that takes these steps.
local function open(steps, env)
  need("sandbox")
  local folder = fs.temp_dir({ session = SESSION, ["bin/claude"] = claude.script(steps) })
  local terminal = tmux.open({
    cwd = fs.mkdir(folder .. "/work"),
    path = folder .. "/bin",
    env = tables.merge({ ANTHROPIC_API_KEY = "dummy" }, env or {}),
  })
  terminal:run("clear; exec sh ../session agentrun claude --prompt go")
  return terminal, folder
end

--- Lets the runtime past its `wait_for` step.
local function release(folder)
  fs.write(folder .. "/work/finish", "")
end

--- Gives all that the terminal shows and has scrolled away.
local function assert_restored(terminal, folder, code)
  terminal:wait_for("exit %d+\n")
  local text = terminal:text("-S", "-")
  assert.truthy(text:find("%[end%] [^\n]*\nexit " .. code .. "\n$"), text)
  assert.is_nil(text:find(" main  ") or text:find("running"), text)
  assert.equal("11", terminal:state("#{cursor_flag}#{wrap_flag}"))
  assert.equal(fs.read(folder .. "/modes-before"), fs.read(folder .. "/modes-after"))
  return text
end

local WITH_SUBAGENTS = {
  claude.say("Starting."),
  claude.call(
    "a",
    "Agent",
    { subagent_type = "Explore", description = "合計を探す、そして長い説明を書く" }
  ),
  claude.call("b", "Agent", { subagent_type = "Plan", description = "Plan the fix" }),
  claude.call("c", "Bash", { command = "make test" }, "b"),
  claude.wait_for("finish"),
  claude.reply("c", "ok"),
  claude.reply("a", "found"),
  claude.reply("b", "planned"),
  claude.answer("Done."),
}
local PANEL =
  "subagent  2 running\n%S+ explore#1 [^\n]*\n%S+ plan#2 [^\n]*make test[^\n]*\n%S+ main [^\n]*\n$"

local function count(text, pattern)
  return select(2, text:gsub(pattern, ""))
end

describe("the rich format on a terminal", function()
  it("is the default, keeps a live panel, and leaves only the transcript", function()
    local terminal, folder = open(WITH_SUBAGENTS)
    local before = terminal:wait_for(PANEL)
    assert.truthy(before:find("合計を探す、そして長い説明を書く  0:%d%d"), before)
    assert.equal("0", terminal:state("#{cursor_flag}"))
    assert.truthy(terminal:text("-e"):find("\27[2m", 1, true))
    process.wait_until("the panel to move by itself", function()
      return terminal:text() ~= before
    end)
    release(folder)
    local text = assert_restored(terminal, folder, 0)
    assert.equal(1, count(text, "%[main%] text Starting.\n"))
    assert.truthy(text:find("\n[plan#2] tool Bash: make test\n", 1, true), text)
  end)

  it("follows the terminal's size and leaves no debris", function()
    local terminal, folder = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    terminal:tmux("resize-window", "-x", "40", "-y", "24")
    terminal:wait_for("explore#1  合計[^\n]*…  0:%d%d[^\n]*\n[^\n]*\n[^\n]*\n$")
    terminal:tmux("resize-window", "-x", "120", "-y", "12")
    terminal:wait_for("書く  0:%d%d[^\n]*\n[^\n]*\n[^\n]*\n$")
    assert.equal(1, count(terminal:text("-S", "-"), "running"))
    release(folder)
    assert.equal(1, count(assert_restored(terminal, folder, 0), "agent start plan#2"))
  end)

  it("uses no styling under NO_COLOR", function()
    local terminal = open(WITH_SUBAGENTS, { NO_COLOR = "1" })
    terminal:wait_for(PANEL)
    assert.is_nil(terminal:text("-e"):find("\27"))
  end)

  it("restores the terminal after Ctrl-C", function()
    local terminal, folder = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    terminal:press("C-c")
    assert_restored(terminal, folder, 130)
  end)

  it("restores the terminal after SIGTERM", function()
    local terminal, folder = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    shell.run("sh", "-c", 'kill -s TERM "$(cat "$0")"', folder .. "/pid")
    assert_restored(terminal, folder, 143)
  end)

  it("folds all but the newest three texts", function()
    local steps = {}
    for index = 1, 5 do
      steps[index] = claude.say(("text %d\nmore"):format(index))
    end
    table.insert(steps, claude.answer("Done."))
    local terminal, folder = open(steps)
    local text = assert_restored(terminal, folder, 0)
    assert.truthy(
      text:find("text 1 …\n[main] text text 2 …\n[main] text text 3\n", 1, true),
      text
    )
    assert.equal(3, count(text, "    more\n"))
  end)

  it("lets no control sequence reach the terminal", function()
    local attack = "\27]2;PWNED\7\27[?1049h\27[31m"
    local terminal, folder = open({
      claude.say("said" .. attack .. "!"),
      claude.call("a", "Bash", { command = "ran" .. attack .. "!" }),
      claude.reply("a", "ok"),
      "printf '%s\\n' " .. shell.quote("logged" .. attack .. "!") .. " >&2",
      claude.answer("1\n2\n3\nanswered" .. attack .. "!"),
    })
    local text = assert_restored(terminal, folder, 0)
    for _, word in ipairs({ "said", "ran", "logged", "answered" }) do
      assert.truthy(text:find(word .. "[^\n]*!\n"), text)
    end
    local function state()
      return terminal:state("#{pane_title} #{alternate_on}")
    end
    assert.is_nil(
      state():find("PWNED") or state():find("1$") or terminal:text("-e"):find("\27%[31m")
    )

    -- The same bytes do take effect when they come straight from a program.
    terminal:tmux("respawn-pane", "-k", "printf " .. shell.quote(attack) .. "; exec cat")
    process.wait_until("the title", function()
      return state() == "PWNED 1"
    end)
  end)
end)
