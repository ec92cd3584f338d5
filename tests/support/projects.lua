-- Tries a real project as its user would: with an ordinary account, and a home whose caches were
-- warmed outside. `projects.describe(NAME, project)` adds a test for each back end and place, in
-- which an agent changes a file, builds, tests and commits, and a check tests again.
--
--   files    the project's, by relative path; they are committed with what `warm` adds
--   folder   the one in the project in which runs start, if not its root
--   home     files in the home, under which the project lies
--   path     a function that returns folders for PATH; it may call `need` and `projects.tool`
--   env      the user's variables; "~" at the start of a value is the home
--   prepare  a function of the site (`home`, `cwd`), run as the tests' user before `warm`
--   warm     a script that the user runs once, outside
--   test     a script that builds and tests, for the agent and as the check
--   agent    a script that only the agent runs, before `test`
--   after    a script that the user runs outside, after each run in place
--   caches   folders in the home that no run may change
--   logins   files in the home that no run may read
--   more     a function that adds tests; it gets a function that returns the site, whose
--            `outside(script)`, `inside(script, arguments)` and `follow(heading, script)`, for a
--            section of the guide, run things
local agentrun = require("support.agentrun")
local busted = require("busted")
local fs = require("support.fs")
local guide = require("support.guide")
local luassert = require("luassert")
local need = require("support.need")
local process = require("support.process")
local shell = require("support.shell")
local shell_agent = require("support.shell_agent")

local projects = {}

projects.BACKENDS = { "bubblewrap", "landlock" }

projects.REGISTRY = "http://127.0.0.1:4873"

-- Compilers and JVMs take long on a busy machine.
process.patience_seconds = 300

local NEEDS = { bubblewrap = "sandbox", landlock = "landlock" }
local GITCONFIG = "[user]\nname = User\nemail = user@example.com\n[init]\ndefaultBranch = main\n"

-- Run in this spec's own mount namespace: an open folder takes the closed one's place, and holds
-- only the tools' cache and the checkout.
local OPEN_UP = [[
closed=$0 old=$1; shift
mount --rbind "$closed" "$old"
mount -t tmpfs -o mode=755 tmpfs "$closed"
for kept; do
  case $kept in "$closed"/*) mkdir -p "$kept"; mount --rbind "$old${kept#"$closed"}" "$kept" ;; esac
done
umount --lazy "$old"
]]

--- The tools may lie in root's home, which is closed to the ordinary user.
local function open_way_to(cache)
  local above = ""
  for part in (process.is_root and cache or ""):gmatch("/[^/]+") do
    above = above .. part
    if shell.run("find", above, "-maxdepth", "0", "!", "-perm", "-o+x") ~= "" then
      shell.run("sh", "-ec", OPEN_UP, above, fs.temp_dir(), cache, fs.root)
    end
  end
end

--- The folder that `scripts/setup projects` has filled and scripts/test names in `variable`.
function projects.tool(variable)
  need("offline")
  assert(os.getenv("AGENTRUN_TEST_HOSTS"), "run this spec with scripts/test")
  local folder = os.getenv(variable)
  if not (folder and fs.exists(folder)) then
    need("what scripts/setup projects installs with micromamba")
  end
  open_way_to(os.getenv("AGENTRUN_TEST_CACHE"))
  return folder
end

--- Returns a folder for npm tarballs and wheels. `online COMMAND` serves them at REGISTRY.
function projects.registry(site)
  fs.write(
    site.home .. "/registry/serve.py",
    assert(fs.read(fs.root .. "/tests/support/registry.py"))
  )
  local online = '#!/bin/sh\nexec /usr/bin/python3 ~/registry/serve.py ~/registry "$@"\n'
  fs.write(site.home .. "/.local/bin/online", online)
  return site.home .. "/registry"
end

local function make_site(project)
  need("offline")
  local home = fs.temp_dir(project.home)
  local site = { home = home, cwd = fs.populate(fs.mkdir(home .. "/code/app"), project.files) }
  fs.write(home .. "/.gitconfig", GITCONFIG)
  local options = { user = true, home = home, cwd = site.cwd, env = {} }
  options.path = { home .. "/.local/bin", table.unpack(project.path and project.path() or {}) }
  for name, value in pairs(project.env or {}) do
    options.env[name] = value:gsub("^~", home)
  end

  function site.outside(script)
    local as_shell = setmetatable({ binary = "/bin/sh" }, { __index = options })
    return agentrun.run({ "-ec", script }, as_shell):expect(0).stdout
  end
  function site.inside(script, arguments)
    local cwd = project.folder and site.cwd .. "/" .. project.folder
    local there = setmetatable({ cwd = cwd }, { __index = options })
    return shell_agent.run(("(\n%s\n) >&2"):format(script), arguments, there)
  end
  function site.follow(heading, script)
    site.outside("git reset -q --hard start")
    return guide.follow(heading, script, options)
  end

  if project.prepare then
    project.prepare(site)
  end
  site.outside(("git init -q\n%s\ngit add -A\ngit commit -qm Start"):format(project.warm or ""))
  site.outside("git tag start")
  return site
end

local function state_of_caches(site, project)
  local script = 'cd ~/"%s"; find . -type f -printf "%%p %%s %%T@\\n" | sort | grep . | cksum'
  local states = {}
  for _, cache in ipairs(project.caches or {}) do
    states[cache] = site.outside(script:format(cache))
  end
  return states
end

local function try(site, project, backend, is_copy)
  site.outside("git reset -q --hard start")
  local script = { "echo changed > note.txt", project.agent or "", project.test }
  for _, login in ipairs(project.logins or {}) do
    assert(fs.exists(site.home .. "/" .. login), login)
    table.insert(
      script,
      ("if grep -s . ~/%s %s/%s; then exit 1; fi"):format(login, site.home, login)
    )
  end
  table.insert(script, 'git add -A\ngit commit -qm Change\ntest -z "$(git status --porcelain)"')
  local caches = state_of_caches(site, project)

  local check = "set -e\n" .. project.test
  local arguments = { "--backend", backend, "--check", check, is_copy and "--copy" or nil }
  local run = site.inside(table.concat(script, "\n"), arguments)
  assert(run.code == 0, ("%s\n%s"):format(run.ending.detail, run.stderr))

  luassert.same(caches, state_of_caches(site, project))
  luassert.equal(is_copy and "Start\n" or "Change\n", site.outside("git log -1 --format=%s"))
  if project.after and not is_copy then
    site.outside(project.after)
  end
end

function projects.describe(name, project)
  local site
  local function get_site(backend)
    need(NEEDS[backend or "bubblewrap"])
    site = site or make_site(project)
    return site
  end
  busted.describe(name, function()
    for _, backend in ipairs(projects.BACKENDS) do
      for _, place in ipairs({ "in place", "in a copy" }) do
        busted.it(("builds, tests and commits %s on %s"):format(place, backend), function()
          try(get_site(backend), project, backend, place == "in a copy")
        end)
      end
    end
    if project.more then
      project.more(get_site)
    end
  end)
end

return projects
