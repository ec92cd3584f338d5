-- A run on a terminal, with a shell script in the place of Claude Code.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local model = require("support.model")
local need = require("support.need")
local process = require("support.process")
local tmux = require("support.tmux")
local workdir = require("support.workdir")

local MODES = "#{alternate_on}#{cursor_flag}#{mouse_any_flag}#{keypad_cursor_flag}"
local TAKE_OVER = [[stty raw -echo; printf '\033[?1049h\033[?1003h\033[?25l\033[?1h'; ]]

local SAVE_SESSION = [[
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"; echo {} >"$CLAUDE_CONFIG_DIR/projects/p/abc-123.jsonl"
echo "got $*" | sed 's/--[a-z-]*permissions//; s/--disallowed.*config//'
]]

local function open(script, files)
  need("sandbox")
  local home = fs.temp_dir({ [".local/bin/claude"] = "#!/bin/bash\n" .. script })
  local cwd = fs.temp_dir(files)
  local env = { ANTHROPIC_API_KEY = "dummy" }
  local function another()
    local terminal = tmux.open({ home = home, cwd = cwd, path = home .. "/.local/bin", env = env })
    terminal:run("alias claude='agentrun claude'")
    return terminal
  end
  return another(), cwd, another, home
end

local function finish(terminal, command)
  terminal:run(command .. '; echo "exit $?"')
  return terminal:wait_for("exit %d+\nready%$")
end

describe("two terminals in one project", function()
  local COMMIT_ONE = [[
    echo name?; read -r name; echo x >"$name"; git add "$name"
    git -c user.name=A -c user.email=a@example.com commit -qm "$name"; echo made; read -r _]]

  it("open at once, keep both agents' commits, and ask before an undo", function()
    local first, cwd, another = open(COMMIT_ONE, { file = "" })
    workdir.sh(cwd, "git init -q; git add file; git commit -qm Start")
    local terminals = { one = first, two = another() }
    for _, name in ipairs({ "one", "two" }) do
      terminals[name]:run('claude; echo "exit $?"')
      terminals[name]:wait_for("name%?")
    end
    for _, name in ipairs({ "one", "two" }) do
      terminals[name]:type(name .. "\r")
      terminals[name]:wait_for("made")
    end
    for _, name in ipairs({ "one", "two" }) do
      terminals[name]:type("\r")
      terminals[name]:wait_for("at the same time.*exit 5")
    end
    assert.matches("one", git.run(cwd, "log", "--all", "--format=%s"))
    assert.matches("two", git.run(cwd, "log", "--all", "--format=%s"))

    assert.matches(
      "So is the work of run .*%-%-yes.*exit 1",
      finish(first, "agentrun undo </dev/null")
    )
    first:run("agentrun undo")
    first:wait_for("So is the work of run .*Go ahead")
    first:type("y\r")
    first:wait_for("Undone")
    assert.is_false(fs.exists(cwd .. "/two"))
    assert.equal("x\n", fs.read(cwd .. "/one"))
  end)

  it("do not undo the second into what was moved aside from the first", function()
    local first, cwd, another = open("echo up; read -r line; eval $line; echo did; read -r _")
    first:run('claude; echo "exit $?"')
    first:wait_for("up\n")
    first:type("git init -q sub; git -C sub config core.fsmonitor planted\r")
    first:wait_for("did\n")
    local second = another()
    second:run('claude; echo "exit $?"')
    second:wait_for("up\n")
    first:type("\r")
    first:wait_for("protected.*exit 1")
    second:type("touch mine\r\r")
    second:wait_for("exit %d")

    local screen = finish(first, "clear; agentrun undo --yes")
    assert.is_false(fs.exists(cwd .. "/sub/.git/config"))
    assert.matches("had written a protected path.*exit 1", screen)
  end)

  it("end as review if the second makes itself known only during the checks", function()
    local first, cwd, _, home = open("touch new")
    local check = "test ! -e new || { touch .checking; until test -e .go; do sleep 0.05; done; }"
    first:run(("claude --check '%s'; echo \"exit $?\""):format(check))
    process.wait_until("the check", function()
      return fs.exists(cwd .. "/.checking")
    end)
    local runs = home .. "/.local/state/agentrun/runs/"
    fs.write(runs .. fs.list(runs)[1] .. "/undo/beside", "run late\n")
    fs.write(cwd .. "/.go", "")
    first:wait_for("run late worked here.*exit 5")
  end)

  it("keep one agent's edit during the other's check, and refuse a weaker third", function()
    need("landlock")
    local first, cwd, another = open("echo up; read -r line; eval $line", { file = "1\n" })
    local check =
      "grep -q 1 file || { touch .checking; until grep -q 3 file; do sleep 0.05; done; }"
    first:run(('claude --check "%s"; echo "exit $?"'):format(check))
    first:wait_for("up\n")
    local second = another()
    assert.matches("cannot guard.*exit 2", finish(second, "claude --backend landlock"))
    second:run("claude")
    second:wait_for("up\n")
    first:type("echo 2 >file\r")
    process.wait_until("the check", function()
      return fs.exists(cwd .. "/.checking")
    end)
    second:type("echo 3 >file\r")
    first:wait_for("exit 5")
    assert.equal("3\n", fs.read(cwd .. "/file"))
  end)

  for first_options, second_options in pairs({ ["--backend landlock"] = "", [""] = "-p task" }) do
    it("take turns with " .. first_options .. second_options, function()
      need("landlock")
      local first, _, another = open("echo up; read -r _")
      first:run("claude " .. first_options)
      first:wait_for("up\n")
      local second = another()
      second:run("claude " .. second_options)
      second:wait_for("waiting for run")
    end)
  end
end)

describe("a run on a terminal", function()
  it("passes on the size, a paste and Ctrl-C", function()
    local terminal = open([[
      trap 'stty size' WINCH; trap 'echo interrupted; exit' INT
      printf '\033[?2004h'; stty size
      read -r line; printf '%q\n' "$line"
      while :; do sleep 0.05; done]])
    terminal:run("claude")
    terminal:wait_for("40 100")
    terminal:tmux("set-buffer", "pasted", ";", "paste-buffer", "-p", ";", "send-keys", "Enter")
    terminal:wait_for("E%[200~pasted\\E%[201~")
    terminal:tmux("resize-window", "-x", "90", "-y", "30")
    terminal:wait_for("30 90")
    terminal:press("C-c")
    terminal:wait_for("interrupted.*%[end%]")
  end)

  it("is restored after an agent that is killed", function()
    local terminal, cwd = open(TAKE_OVER .. "printf up; read -rn1; kill -9 $$")
    terminal:run("stty -g >before; claude; stty -g >after; echo ended $?")
    terminal:wait_for("up\n$")
    assert.equal("1011", terminal:state(MODES))
    terminal:type("x")
    terminal:wait_for("killed by a signal.*ended 0")
    assert.equal("0100", terminal:state(MODES))
    assert.equal(fs.read(cwd .. "/before"), fs.read(cwd .. "/after"))
  end)

  it("is restored while suspended, and after a signal to agentrun", function()
    local terminal = open(TAKE_OVER .. "printf up; sleep 600")
    terminal:run("claude --model to-be-signalled")
    terminal:wait_for("up\n$")
    terminal:press("C-z")
    terminal:wait_for("Stopped")
    assert.equal("0100", terminal:state(MODES))
    terminal:run("fg")
    process.wait_until("the agent's modes", function()
      return terminal:state(MODES) == "1011"
    end)
    process.run({
      "/bin/kill",
      tostring(process.find("agentrun claude --model to-be-signalled")[1]),
    })
    terminal:wait_for("%[end%] interrupted")
    assert.equal("0100", terminal:state(MODES))
  end)

  it("holds the model calls of background processes while suspended", function()
    local server = model.start({ { say = "Hello." } })
    local terminal = open(TAKE_OVER .. [[
      call() {
        curl -s -o /dev/null -m 0.3 -H "x-api-key: $ANTHROPIC_API_KEY$ANTHROPIC_AUTH_TOKEN" \
          -d '{"model":"m","stream":true,"messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages" "$@"
      }
      call -m 60
      set -m
      (until [ -e go ]; do sleep 0.05; done; call; call; call; touch tried) &
      printf up; wait]])
    terminal:run("claude --max-tokens 200 --base-url " .. server.url)
    terminal:wait_for("up\n$")
    assert.equal(1, #server:calls())
    terminal:press("C-z")
    terminal:wait_for("Stopped")
    terminal:run("touch go; until [ -e tried ]; do sleep 0.05; done; echo over $?")
    terminal:wait_for("over 0")
    assert.is_true(#server:calls() <= 2)
    finish(terminal, "fg")
  end)

  it("gives replies to the agent, and none to the shell", function()
    local terminal = open([[
      stty raw -echo; printf '\033[6n'; read -rd R reply; printf 'reply %q\r\n' "$reply"
      for _ in {1..300}; do printf '\033[c\033[6n'; done]])
    local text = finish(terminal, "claude")
    assert.matches("reply $'\\E%[%d+;1'", text)
    assert.matches("exit 0\nready%$\n$", text)
    assert.not_matches("1;2c", text)
  end)

  it("keeps the clipboard from the agent", function()
    local terminal = open([[printf '\033]52;c;YWdlbnQ=\a']])
    terminal:tmux("set-option", "-s", "set-clipboard", "on")
    finish(terminal, "claude")
    assert.equal("", terminal:tmux("list-buffers"))
    finish(terminal, "command claude")
    assert.equal("agent", terminal:tmux("show-buffer"))
  end)

  it("is ended by a typed --timeout, but not by a file's or by the idle limit", function()
    local config = "return { timeout = 0.1, idle_timeout = 0.1 }"
    local terminal = open("sleep 0.5", { ["agentrun.lua"] = config })
    assert.matches("exit 0", finish(terminal, "claude"))
    assert.matches("%[end%] timeout", finish(terminal, "claude --timeout 0.1"))
  end)

  it("takes a first prompt, -c, --resume and arguments after --", function()
    local terminal = open(SAVE_SESSION)
    assert.matches("no conversation with claude%-code", finish(terminal, "claude -c"))
    local text = finish(terminal, "claude 'fix it' --model m -- --verbose")
    assert.matches("%-%-model m %-%-verbose %-%- fix it\n", text)
    assert.matches("got +%-%-resume abc%-123", finish(terminal, "claude -c"))
    assert.matches("got +%-%-resume abc%-123", finish(terminal, "claude --resume abc-123"))
    text = finish(terminal, "claude resume abc-123")
    assert.matches("got +%-%-resume abc%-123.*cannot resume this%): agentrun continue %x+", text)
    assert.matches("got %-p ", finish(terminal, "claude -p 'fix it'"))
  end)

  it("works in a workspace", function()
    local terminal = open('echo up; read -r line; echo "heard $line on $(stty size)"')
    terminal:run("git init -q; claude --workspace; agentrun workspace stop; echo ended $?")
    terminal:wait_for("up\n$")
    terminal:type("this\r")
    terminal:wait_for("heard this on 40 100.*%[end%] finished.*ended 0")
  end)

  it("rejects what cannot hold there", function()
    local terminal = open("true")
    assert.matches("%-%-attempts: this cannot hold", finish(terminal, "claude --attempts 2"))
    assert.matches("amp cannot open a screen", finish(terminal, "agentrun amp"))
  end)
end)

describe("what is typed to the alias", function()
  for remedy, arguments in pairs({
    ["command claude --version"] = { "--version" },
    ["command claude mcp list"] = { "mcp", "list" },
    ["agentrun continue"] = { "--resume" },
    ["to reopen a conversation"] = { "resume", "--model", "m" },
    ["find its ID"] = { "--agent-dir", "x", "--session", "y" },
    ["goes after --"] = { "--add-dir", "x" },
    ["pipe it in without -p"] = { "-p" },
    ["needs a terminal"] = { "--interactive" },
  }) do
    it("says what to type for " .. arguments[1], function()
      local run = agentrun.run({ "claude", table.unpack(arguments) }):expect(2)
      assert.matches(remedy, run.ending.detail, 1, true)
    end)
  end
end)
