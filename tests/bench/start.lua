-- What the sandbox costs a command that does nothing, in a small repository.
local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local peers = require("bench.peers")
local show = require("bench.show")
local timing = require("bench.timing")

local function exec(label, option)
  return { label = label, agentrun.binary, "exec", option, "--", "true" }
end

--- The command that agentrun gives bubblewrap, with `true` in the place of the init.
local function mounts_alone(workdir)
  local run = agentrun.run({ "exec", "--format", "jsonl", "--", "true" }, { cwd = workdir })
  local command = { label = "bwrap alone, with agentrun's mounts" }
  for index, word in ipairs(run:expect(0):first("start").argv) do
    command[index] = word:find(run.tmp .. "/", 1, true) == 1 and fs.temp_dir() or word
    if word == "--" then
      break
    end
  end
  table.insert(command, "true")
  return command
end

local function bwrap(label, ...)
  local command = { "bwrap", "--unshare-all", "--ro-bind", "/", "/", ... }
  command.label, command[#command + 1] = label, "true"
  return command
end

return function(scale)
  local runs = scale.quick and 3 or 30
  local codex, srt = peers.codex("true"), peers.srt("true")
  local workdir = git.repository({ ["README.md"] = "Sample\n" })
  codex.runs, srt.runs = runs // 3, 1

  show.title("Starting `true`, median of %d runs (fewer of the peers)", scale.rounds * runs)
  -- Without a /dev and a /proc of its own, no program can even write to /dev/null there.
  local ours, landlock, bare, barest, codex_s, srt_s = timing.compare({
    exec("agentrun exec", "--backend=bubblewrap"),
    exec("agentrun exec on Landlock", "--backend=landlock"),
    bwrap("bare bwrap", "--dev", "/dev", "--proc", "/proc"),
    bwrap("bare bwrap, without /dev and /proc"),
    codex,
    srt,
    mounts_alone(workdir),
    exec("agentrun exec with no sandbox", "--sandbox=off"),
  }, scale.rounds, runs, workdir)
  show.row("codex / bare bwrap", "%.1f x", codex_s / bare)
  show.row("srt / bare bwrap", "%.1f x", srt_s / bare)
  show.row("agentrun / bwrap without /dev and /proc", "%.2f x", ours / barest)
  show.row("agentrun / bare bwrap", "%.2f x", ours / bare)
  show.row("agentrun on Landlock / bare bwrap", "%.2f x", landlock / bare)
  local met = show.ratio("srt / agentrun", srt_s / ours, "at least", 15)
  return show.ratio("codex / agentrun", codex_s / ours, "at least", 2.5) and met
end
