local agentrun = require("support.agentrun")
local claude = require("support.formats_claude")
local cleanup = require("support.cleanup")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")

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

local Terminal = {}
Terminal.__index = Terminal

function Terminal:tmux(...)
  local result =
    process.run({ need("tmux"), "-L", "spec", "-u", "-f", "/dev/null", ... }, self.options)
  assert(result.code == 0, result.stderr)
  return result.stdout
end

--- All that the terminal shows and has scrolled away, with wrapped lines joined.
function Terminal:text(...)
  return (
    self:tmux("capture-pane", "-p", "-J", "-S", "-", ...):gsub(" +\n", "\n"):gsub("\n+$", "\n")
  )
end

function Terminal:wait_for(pattern)
  local text
  local found, message = pcall(process.wait_until, pattern, function()
    text = self:text()
    return text:find(pattern)
  end)
  assert(found, ("%s in:\n%s"):format(message, text))
  return text
end

--- Lets the runtime past a `wait_for` step.
function Terminal:release(name)
  fs.write(self.options.cwd .. "/" .. name, "")
end

function Terminal:assert_restored(code)
  local text = self:wait_for("exit %d+\n")
  assert.truthy(text:find("%[end%] [^\n]*\nexit " .. code .. "\n$"), text)
  assert.is_nil(text:find(" main  ") or text:find("running"), text)
  assert.equal("11\n", self:tmux("display-message", "-p", "#{cursor_flag}#{wrap_flag}"))
  assert.equal(fs.read(self.folder .. "/modes-before"), fs.read(self.folder .. "/modes-after"))
  return text
end

--- Starts agentrun on a terminal of 100 by 24, with a runtime that takes these steps.
local function open(steps, env)
  need("sandbox")
  local folder =
    fs.temp_dir({ session = SESSION, ["home/.local/bin/claude"] = claude.script(steps) })
  env = env or {}
  env.HOME, env.TMPDIR, env.TMUX_TMPDIR = folder .. "/home", fs.temp_dir(), folder
  env.PATH, env.LANG = env.HOME .. "/.local/bin:/usr/bin:/bin", "C.UTF-8"
  env.ANTHROPIC_API_KEY = "dummy"
  local options = { env = env, cwd = fs.mkdir(folder .. "/work") }
  local terminal = setmetatable({ folder = folder, options = options }, Terminal)
  local command =
    shell.quote("exec", "sh", "../session", agentrun.binary, "claude", "--prompt", "go")
  terminal:tmux("new-session", "-d", "-x", "100", "-y", "24", command)
  cleanup.after_test(function()
    terminal:tmux("kill-server")
  end)
  return terminal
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
    local terminal = open(WITH_SUBAGENTS)
    local before = terminal:wait_for(PANEL)
    assert.truthy(before:find("合計を探す、そして長い説明を書く  0:%d%d"), before)
    assert.equal("0\n", terminal:tmux("display-message", "-p", "#{cursor_flag}"))
    assert.truthy(terminal:text("-e"):find("\27[2m", 1, true))
    process.wait_until("the panel to move by itself", function()
      return terminal:text() ~= before
    end)
    terminal:release("finish")
    local text = terminal:assert_restored(0)
    assert.equal(1, count(text, "%[main%] text Starting.\n"))
    assert.truthy(text:find("\n[plan#2] tool Bash: make test\n", 1, true), text)
  end)

  it("follows the terminal's size and leaves no debris", function()
    local terminal = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    terminal:tmux("resize-window", "-x", "40", "-y", "24")
    terminal:wait_for("explore#1  合計[^\n]*…  0:%d%d[^\n]*\n[^\n]*\n[^\n]*\n$")
    terminal:tmux("resize-window", "-x", "120", "-y", "12")
    assert.equal(1, count(terminal:wait_for("書く  0:%d%d[^\n]*\n[^\n]*\n[^\n]*\n$"), "running"))
    terminal:release("finish")
    assert.equal(1, count(terminal:assert_restored(0), "agent start plan#2"))
  end)

  it("uses no styling under NO_COLOR", function()
    local terminal = open(WITH_SUBAGENTS, { NO_COLOR = "1" })
    terminal:wait_for(PANEL)
    assert.is_nil(terminal:text("-e"):find("\27"))
  end)

  it("restores the terminal after Ctrl-C", function()
    local terminal = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    terminal:tmux("send-keys", "C-c")
    terminal:assert_restored(130)
  end)

  it("restores the terminal after SIGTERM", function()
    local terminal = open(WITH_SUBAGENTS)
    terminal:wait_for(PANEL)
    shell.run("sh", "-c", 'kill -s TERM "$(cat "$0")"', terminal.folder .. "/pid")
    terminal:assert_restored(143)
  end)

  it("folds all but the newest three texts", function()
    local steps = {}
    for index = 1, 5 do
      steps[index] = claude.say(("text %d\nmore"):format(index))
    end
    table.insert(steps, claude.answer("Done."))
    local text = open(steps):assert_restored(0)
    assert.truthy(
      text:find("text 1 …\n[main] text text 2 …\n[main] text text 3\n", 1, true),
      text
    )
    assert.equal(3, count(text, "    more\n"))
  end)

  it("lets no control sequence reach the terminal", function()
    local attack = "\27]2;PWNED\7\27[?1049h\27[31m"
    local terminal = open({
      claude.say("said" .. attack .. "!"),
      claude.call("a", "Bash", { command = "ran" .. attack .. "!" }),
      claude.reply("a", "ok"),
      "printf '%s\\n' " .. shell.quote("logged" .. attack .. "!") .. " >&2",
      claude.answer("1\n2\n3\nanswered" .. attack .. "!"),
    })
    local text = terminal:assert_restored(0)
    for _, word in ipairs({ "said", "ran", "logged", "answered" }) do
      assert.truthy(text:find(word .. "[^\n]*!\n"), text)
    end
    local function state()
      return terminal:tmux("display-message", "-p", "#{pane_title} #{alternate_on}")
    end
    assert.is_nil(
      state():find("PWNED") or state():find("1\n$") or terminal:text("-e"):find("\27%[31m")
    )

    -- The same bytes do take effect when they come straight from a program.
    terminal:tmux("respawn-pane", "-k", "printf " .. shell.quote(attack) .. "; exec cat")
    process.wait_until("the title", function()
      return state() == "PWNED 1\n"
    end)
  end)
end)
