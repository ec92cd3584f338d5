-- The real CLIs on their own screens. AGENTRUN_TEST_SCREENS=yes prints each screen that is awaited.
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")
local runtimes = require("support.runtimes")
local tmux = require("support.tmux")

--- `ready` is on the screen once it takes a prompt, `interrupted` after Escape; `leave` ends it.
local SCREENS = {
  {
    name = "claude-code",
    ready = "bypass permissions",
    interrupted = "Interrupted",
    leave = "/exit",
  },
}

local function say(terminal, text)
  terminal:type(text)
  terminal:wait_for(text:gsub("%p", "%%%0"))
  terminal:press("Enter")
end

local function works(screen, backend)
  need(backend == "landlock" and "landlock" or "sandbox")
  local runtime, cwd = runtimes[screen.name], git.repository({ ["notes.txt"] = "old\n" })
  local server = runtime:pose_as_vendor({
    { shell = "echo new >notes.txt" },
    { say = "The note is taken." },
    { shell = "touch started; sleep 86399" },
  })
  local terminal = tmux.open({
    cwd = cwd,
    path = need("agents"),
    env = { SSL_CERT_FILE = server.ca_file, [runtime.variable] = runtimes.key },
  })
  local model = runtime.model and " --model " .. runtime.model or ""
  terminal:run(
    ("agentrun %s --backend %s --check 'grep new notes.txt'%s"):format(screen.name, backend, model)
  )
  terminal:wait_for(screen.ready)
  say(terminal, "Take a note")
  terminal:wait_for("The note is taken")

  terminal:tmux("resize-window", "-x", "90", "-y", "36")
  terminal:press("C-z")
  terminal:wait_for("Stopped.*ready%$")
  terminal:run("fg")
  terminal:wait_for(screen.ready)

  say(terminal, "Think for ever")
  process.wait_until("the tool", function()
    return fs.exists(cwd .. "/started")
  end)
  terminal:press("Escape")
  terminal:wait_for(screen.interrupted)
  terminal:press("C-u")
  say(terminal, screen.leave)
  local summary = terminal:wait_for("agentrun continue %x+\nready%$")
  for _, part in ipairs({ "notes%.txt", "%[check%]", "finished", "%$%d", "agentrun undo %x+" }) do
    assert.matches(part, summary)
  end
  assert.equal("010", terminal:state("#{alternate_on}#{cursor_flag}#{mouse_any_flag}"))
  assert.equal("new\n", fs.read(cwd .. "/notes.txt"))

  terminal:run("agentrun undo --yes; echo undone $?")
  terminal:wait_for("undone 0")
  assert.equal("old\n", fs.read(cwd .. "/notes.txt"))

  terminal:run("agentrun continue")
  terminal:wait_for("The note is taken")
  terminal:wait_for(screen.ready)
  say(terminal, screen.leave)
  terminal:wait_for("%[end%].*ready%$")
end

for index, screen in ipairs(SCREENS) do
  describe(screen.name .. " on a terminal", function()
    for _, backend in ipairs({ "bubblewrap", "landlock" }) do
      if runtimes.exhaustive or index == 1 then
        it("takes a task, is suspended, interrupted, undone and continued: " .. backend, function()
          works(screen, backend)
        end)
      end
    end
  end)
end
