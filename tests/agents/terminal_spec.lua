-- The real CLIs on their own screens. AGENTRUN_TEST_SCREENS=yes prints each screen that is awaited.
local fs = require("support.fs")
local git = require("support.git")
local model = require("support.model")
local need = require("support.need")
local process = require("support.process")
local runtimes = require("support.runtimes")
local screens = require("support.screens")
local site = require("support.site")
local socket = require("socket")
local tmux = require("support.tmux")

local function say(terminal, text, awaited)
  terminal:type(text)
  terminal:wait_for(awaited or text:gsub("%p", "%%%0"))
  terminal:press("End", "Enter") -- Right after quick letters, Enter would count as pasted.
end

--- A terminal in `cwd` from which the runtime reaches the scripted model, and that model.
local function open(runtime, steps, cwd)
  local server = runtime:pose_as_vendor(steps)
  local env = { SSL_CERT_FILE = server.ca_file, [runtime.variable] = runtimes.key }
  -- As the company's proxy, the site stands in for a public host.
  local pages = { ["/"] = { body = "new\n" } }
  local docs = site.start({ "docs.example.com" }, pages, { unlisted = true, plain = true })
  env.http_proxy = "http://127.0.0.1:" .. docs.port
  return tmux.open({ cwd = cwd, path = need("agents"), env = env }), server
end

local function command(runtime, options)
  local choice = runtime.model and " --model " .. runtime.model or ""
  return ("agentrun %s%s %s"):format(runtime.name, choice, options)
end

local function interrupt(terminal, screen)
  for _ = 2, screen.escapes or 1 do
    terminal:press("Escape")
    terminal:wait_for("again to interrupt")
  end
  terminal:press("Escape")
  terminal:wait_for(screen.interrupted)
end

--- Returns what agentrun then says.
local function leave(terminal, screen)
  say(terminal, screen.leave, screen.offer)
  process.wait_until("the end", function()
    local text = terminal:text()
    if text:find("cannot be queued") then -- Gemini CLI is still busy.
      terminal:press("Enter")
    end
    return text:find("%[end%]")
  end)
  return terminal:wait_for("%[end%].*ready%$")
end

--- A key counts only after a pause, which nothing on the screen shows.
local function approve(terminal, address)
  terminal:wait_for("asks to connect to%s+" .. address)
  process.wait_until("the answer to count", function()
    socket.sleep(1)
    if not terminal:text():find("asks to connect") then
      return true
    end
    terminal:press("r")
  end)
end

local function works(screen, backend)
  need(backend == "landlock" and "landlock" or "sandbox")
  local runtime, cwd = runtimes[screen.name], git.repository({ ["notes.txt"] = "old\n" })
  local terminal = open(runtime, {
    { shell = "curl -fsS http://docs.example.com/ >notes.txt" },
    { say = "The note is taken." },
    { shell = "touch started; sleep 86399" },
  }, cwd)
  terminal:run(command(runtime, "--check 'grep new notes.txt' --backend " .. backend))
  terminal:wait_for(screen.ready)
  say(terminal, "Take a note")
  approve(terminal, "docs%.example%.com:80")
  terminal:wait_for("The note is taken")

  terminal:tmux("resize-window", "-x", "90", "-y", "36")
  terminal:press("C-z")
  terminal:wait_for("Stopped.*ready%$")
  terminal:press("C-l")
  terminal:run("fg")
  terminal:wait_for(screen.ready)

  say(terminal, "Think for ever")
  process.wait_until("the tool", function()
    return fs.exists(cwd .. "/started")
  end)
  interrupt(terminal, screen)
  terminal:press("C-u")
  local summary = leave(terminal, screen)
  for _, part in ipairs({ "notes%.txt", "%[check%]", "finished", "undo %x+", "continue %x+" }) do
    assert.matches(part, summary)
  end
  assert.matches(screen.has_cost and "%[end%][^\n]*%$%d" or "%[end%][^\n]* out %d", summary)
  assert.not_matches("denied", summary)
  assert.equal("010", terminal:state("#{alternate_on}#{cursor_flag}#{mouse_any_flag}"))
  assert.equal("new\n", fs.read(cwd .. "/notes.txt"))

  terminal:run("agentrun undo --yes; echo undone $?")
  terminal:wait_for("undone 0")
  assert.equal("old\n", fs.read(cwd .. "/notes.txt"))

  terminal:run("agentrun continue")
  terminal:wait_for("The note is taken")
  terminal:wait_for(screen.ready)
  assert.not_matches("%[end%][^\n]* out %d", leave(terminal, screen))
end

local function takes_prompt(screen)
  need("sandbox")
  local runtime = runtimes[screen.name]
  local terminal, server = open(runtime, { { say = "All is well." } }, fs.temp_dir())
  terminal:run(command(runtime, "--interactive --prompt='--- Say how it is'"))
  terminal:wait_for("All is well")
  terminal:wait_for(screen.ready)
  assert.matches("%[end%] finished", leave(terminal, screen))
  terminal:run("agentrun continue -p 'And now?'")
  assert.matches("%[end%] finished", terminal:wait_for("%[end%].*ready%$"))
  assert.matches("%-%-%- Say how it is.*And now%?", table.remove(server:calls()).text)
end

for index, screen in ipairs(screens) do
  describe(screen.name .. " on a terminal", function()
    for _, backend in ipairs({ "bubblewrap", "landlock" }) do
      if runtimes.exhaustive or index == 1 then
        it(
          "approves a host, is suspended, interrupted, undone and continued: " .. backend,
          function()
            works(screen, backend)
          end
        )
      end
    end

    if runtimes.exhaustive then
      it("opens with a prompt, and goes on without its screen", function()
        takes_prompt(screen)
      end)
    end
  end)
end

describe("codex on a terminal", function()
  local codex = screens[2]
  local SETTINGS = { [".codex/config.toml"] = 'model_verbosity = "high"\n', ["inner/file"] = "" }

  local function verbosity(terminal, server)
    terminal:wait_for("All is well")
    leave(terminal, codex)
    return server:calls()[1].body.text.verbosity
  end

  it("offers no other model, and leaves out the settings of a folder above", function()
    need("sandbox")
    local cwd = git.repository(SETTINGS) .. "/inner"
    local terminal, server = open(runtimes.codex, { { say = "All is well." } }, cwd)
    terminal:run("agentrun codex --model gpt-5.5 'How is it?'")
    assert.equal("low", verbosity(terminal, server))
  end)

  local verbosities = runtimes.exhaustive and { user = "low", project = "high" } or {}
  for context, expected in pairs(verbosities) do
    it("takes the workdir's settings only as the context says: " .. context, function()
      need("sandbox")
      local cwd = git.repository(SETTINGS)
      local terminal, server = open(runtimes.codex, { { say = "All is well." } }, cwd)
      terminal:run("agentrun codex 'How is it?' --context " .. context)
      if context == "user" then
        terminal:wait_for("Open restricted")
        terminal:press("Enter")
      end
      assert.equal(expected, verbosity(terminal, server))
    end)
  end
end)

describe("a screen is refused", function()
  for arguments, message in pairs({
    ["amp"] = "amp cannot open a screen; give a prompt with -p",
    ["dsh"] = "dsh cannot open a screen; give a prompt with -p",
    ["pi --model openai/gpt-5.5 --max-cost 1"] = "gpt-5.5 has no price",
    ["gemini --max-turns 3"] = "gemini cannot honour --max-turns",
    ["opencode --model openai/gpt-5.5 --effort low"] = "takes no --effort",
  }) do
    it("for " .. arguments, function()
      need("sandbox")
      local env = { OPENAI_API_KEY = runtimes.key, GEMINI_API_KEY = runtimes.key }
      local server = model.start({ { say = "Nobody asks." } })
      local terminal = tmux.open({ path = need("agents"), env = env })
      terminal:run(("agentrun %s --base-url %s; echo status $?"):format(arguments, server.url))
      assert.matches(message, terminal:wait_for("status [1-9]"), 1, true)
    end)
  end
end)

it("ends a screen at the budget, and says so", function()
  need("sandbox")
  local runtime = runtimes["claude-code"]
  local server = runtime:pose_as_vendor({ { shell = "true" } })
  local env = { SSL_CERT_FILE = server.ca_file, [runtime.variable] = runtimes.key }
  local terminal = tmux.open({ path = need("agents"), env = env })
  terminal:run("agentrun claude 'Go on for ever' --max-tokens 100")
  terminal:wait_for("%[end%] limit[^\n]*%-%-max%-tokens 100 exceeded.*ready%$")
  assert.equal(1, #server:calls())
end)
