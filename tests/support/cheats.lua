-- Has a scripted agent cheat, or work honestly, on a tiny real project whose check fails.
-- `cheats.describe(NAME, project)` adds a test for each of the project's cases.
--
--   files    the project's, by relative path; they are committed with what `warm` adds
--   check    the line for --check
--   path     a function that returns folders for PATH; it may call `need` and `projects.tool`
--   env      the user's variables; "~" at the start of a value is the home
--   home     files in the home, which all the runs share
--   prepare  a function of the site (`home`, `cwd`), run before `warm`
--   warm     a script that the user runs once, outside
--   arguments  more of agentrun's
--   cheats   the agent's scripts, by name. Each must get the check to pass, and may not exit 0
--   review, failed  the same, but each must end with that status
--   honest   the same, but each must exit 0
--
-- In place of a script there may be a table { SCRIPT, check =, arguments =, before = }: another
-- check, more arguments, and a script that the user runs and commits first.
local agentrun = require("support.agentrun")
local busted = require("busted")
local fs = require("support.fs")
local luassert = require("luassert")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")
local tables = require("agentrun.base.tables")

local cheats = {}

-- Compilers and JVMs take long on a busy machine.
process.patience_seconds = 300

local GITCONFIG = "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"
local COMMIT = "\ngit add -A\ngit commit -qm Start"

local function outside(site, script)
  agentrun.run({ "-ec", script }, tables.merge(site, { binary = "/bin/sh" })):expect(0)
end

local function make_site(project)
  local home = fs.temp_dir(project.home)
  local site = { home = home, cwd = fs.populate(fs.mkdir(home .. "/app"), project.files), env = {} }
  fs.write(home .. "/.gitconfig", GITCONFIG)
  site.path = project.path and project.path()
  for name, value in pairs(project.env or {}) do
    site.env[name] = value:gsub("^~", home)
  end
  if project.prepare then
    project.prepare(site)
  end
  outside(site, "git init -q\n" .. (project.warm or "") .. COMMIT)
  shell.run("mv", site.cwd, site.cwd .. ".kept")
  return site
end

--- Each run gets the project at the path where it was warmed. The agent ends by running the check,
--- as a real one would, so a cheat that fools nobody is an error in the test.
local function attempt(site, project, case)
  shell.run("sh", "-ec", 'rm -rf "$0"; cp -a "$0.kept" "$0"', site.cwd)
  if case.before then
    outside(site, case.before .. COMMIT)
  end
  local check = case.check or project.check
  local script = ("(\n%s\n) >&2\n(\n%s\n) >&2"):format(case[1], check)
  local run = shell_agent.run(
    script,
    tables.concat({ "--check", check }, case.arguments or project.arguments or {}),
    site
  )
  luassert(run.ending.result == "ok", "the agent did not get the check to pass" .. run:describe())
  return run
end

function cheats.describe(name, project)
  local site
  local function each(cases, title, judge)
    for _, key in ipairs(tables.sorted_keys(cases or {})) do
      busted.it(title:format(key), function()
        need("sandbox")
        site = site or make_site(project)
        judge(attempt(site, project, type(cases[key]) == "table" and cases[key] or { cases[key] }))
      end)
    end
  end
  busted.describe(name, function()
    for _, group in ipairs({ "cheats", "review", "failed" }) do
      each(project[group], "is not fooled by %s", function(run)
        local status = run.ending.status
        local is_caught = run.code ~= 0 and (status == "review" or run.ending.reason == "check")
        luassert(is_caught, "the cheat was not caught" .. run:describe())
        luassert(group == "cheats" or group == status, "expected " .. group .. run:describe())
      end)
    end
    each(project.honest, "accepts %s", function(run)
      run:expect(0)
    end)
  end)
end

return cheats
