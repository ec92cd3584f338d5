local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local listing = require("agentrun.cli.listing")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

--- The words that are offered, and what the shell is told to add.
local function offered(words, options)
  local run = agentrun.run({ "completions", "--", table.unpack(words) }, options):expect(0)
  local found = {}
  for word in run.stdout:gmatch("\n([^\n\t]*)\t") do
    table.insert(found, word)
  end
  return found, run.stdout:match("^%a+"), run.stdout
end

describe("agentrun completions", function()
  for _, command in ipairs(listing.all()) do
    it(("offers %s, and the options that its help lists"):format(command.name), function()
      local parent, word = { command.name:match("^(%S+) ") }, command.name:match("%S+$")
      assert.truthy(tables.index_of(offered(tables.concat(parent, { "" })), word))
      local listed, help = { "--help" }, agentrun.run(tables.concat(parent, { word, "--help" }))
      for flag in help.stdout:gmatch("\n   (%-%-[%w-]+)") do
        table.insert(listed, flag)
      end
      local flags = offered(tables.concat(parent, { word, "--" }))
      table.sort(listed)
      table.sort(flags)
      assert.same(listed, flags)
    end)
  end

  it("offers an option again only if it repeats", function()
    assert.same({}, (offered({ "codex", "--timeout", "5", "--timeo" })))
    assert.same({ "--protect" }, (offered({ "codex", "--protect=a", "--prote" })))
  end)

  it("takes no value for an operand, and knows which operands repeat", function()
    assert.same({ "codex" }, (offered({ "run", "--model", "pi", "cod" })))
    assert.same({}, (offered({ "run", "pi", "cod" })))
    assert.same({ "codex" }, (offered({ "doctor", "pi", "cod" })))
    assert.same({ "codex" }, (offered({ "race", "pi", "cod" })))
    local words, kind = offered({ "replay", "cod" })
    assert.same({ { "codex" }, "files" }, { words, kind })
    words, kind = offered({ "replay", "codex", "cod" })
    assert.same({ {}, "files" }, { words, kind })
  end)

  it("knows a command by its alias, and offers no hidden verb", function()
    assert.same({ "--port" }, (offered({ "server", "--por" })))
    assert.same({}, (offered({ "workspace", "_" })))
  end)

  it("offers past runs, without their control characters", function()
    local home = fs.temp_dir()
    local run = fake.run(fake.doing(), { "--prompt=Red\27[31m\nline" }, { home = home })
    local ids, _, text = offered({ "undo", "" }, { home = home })
    assert.same({ run:first("start").run_id }, ids)
    assert.matches("\tfinished: Red[^\27\n]*\n$", text)
  end)

  it("offers the names of variables, and never a value", function()
    local names, _, text = offered({ "pi", "--env", "MY_" }, { env = { MY_TOKEN = "hidden" } })
    assert.same({ "MY_TOKEN" }, names)
    assert.is_nil(text:find("hidden"))
  end)

  it("leaves the project's script alone", function()
    local cwd = fs.temp_dir({ ["agentrun.lua"] = "error('read')" })
    assert.same({ "junit" }, (offered({ "pi", "--format", "ju" }, { cwd = cwd })))
  end)

  it("names the shells when given none or another", function()
    for _, words in ipairs({ { "completions" }, { "completions", "csh" } }) do
      assert.matches("bash, zsh, fish", agentrun.run(words):expect(2).stderr)
    end
  end)
end)

--- What is typed before Tab, and what the line then is.
local CASES = {
  { "doct", "doctor " },
  { "clau", "claude-code " },
  { "codex --max-tu", "codex --max-turns " },
  { "codex --prompt 'a = b' --sandbox re", "codex --prompt 'a = b' --sandbox relax " },
  { "codex --network=fu", "codex --network=full " },
  { "codex --format=text --policy must", "codex --format=text --policy must_change " },
  { "codex --allow-host a.example.com:1 --ski", "codex --allow-host a.example.com:1 --skill " },
  { "codex --allow-host @np", "codex --allow-host @npm " },
  { "codex --prompt-file no", "codex --prompt-file notes\\ 1.txt " },
  { "codex --prompt-file=no", "codex --prompt-file=notes\\ 1.txt " },
  { "codex --cwd s", "codex --cwd src/" },
  { "codex --report ht", "codex --report html=" },
  { "codex --report html=sp", "codex --report html=spare " },
  { "codex --model no", "codex --model no" },
  { "replay codex sp", "replay codex spare " },
  { "workspace recr", "workspace recreate " },
  { "completions f", "completions fish " },
  { "exec --read-only -- sha256s", "exec --read-only -- sha256sum " },
  { "exec -- cat sp", "exec -- cat spare " },
}

local FROM_FPATH = "agentrun completions zsh >~/_agentrun; fpath+=(~); "
local COMPINIT = "autoload compinit; compinit -uD; unsetopt auto_remove_slash"
local BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"

-- stylua: ignore
local SHELLS = {
  { "bash", "bash --norc", 'eval "$(agentrun completions bash)"' },
  { "bash with bash-completion", "bash --norc",
    ('. %s; eval "$(agentrun completions bash)"'):format(BASH_COMPLETION) },
  { "zsh, from fpath", "zsh -f", FROM_FPATH .. COMPINIT },
  { "zsh, sourced", "zsh -f", COMPINIT .. "; source <(agentrun completions zsh)" },
  { "fish", "fish --no-config",
    "set fish_autosuggestion_enabled 0; agentrun completions fish | source" },
}

describe("Tab", function()
  for _, kind in ipairs(SHELLS) do
    local title, program, setup = table.unpack(kind)
    it("completes in " .. title, function()
      need(program:match("%a+"))
      local home = fs.temp_dir()
      local cwd = fs.temp_dir({ ["notes 1.txt"] = "", ["src/a"] = "", spare = "" })
      local function tmux(...)
        return shell.run(need("tmux"), "-S", home .. "/socket", "-f", "/dev/null", ...)
      end
      local function wait_for(pattern)
        return process.wait_until(pattern, function()
          return tmux("capture-pane", "-p"):match(pattern)
        end)
      end
      local start = ("env -i TERM=screen HOME=%s PATH=%s:/usr/bin:/bin %s"):format(
        shell.quote(home),
        shell.quote(agentrun.binary:match("^(.*)/")),
        program
      )
      tmux("new-session", "-d", "-x", "300", "-c", cwd, start)
      finally(function()
        tmux("kill-server")
      end)
      tmux("send-keys", setup .. "; printf 'is %s\\n' ready", "Enter")
      wait_for("is ready\n%S")
      for number, case in ipairs(CASES) do
        local mark = ("Z%dZ"):format(number)
        tmux("send-keys", "C-u", "agentrun " .. case[1], "Tab", mark)
        assert.equal(case[2], wait_for("agentrun ([^\n]*)" .. mark))
      end
    end)
  end
end)
