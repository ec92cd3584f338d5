-- An index that is too large to be held in memory is guarded like any other.
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local sh = require("support.workdir").sh

--- Its many long paths are not checked out.
local function large_repository()
  local cwd = git.repository({ file = "1\n" })
  local entry = "100644 $(git rev-parse :file)\t" .. (("x"):rep(200) .. "/"):rep(10) .. "%g"
  sh(cwd, ('seq -f "%s" 2200 | git update-index --index-info'):format(entry))
  sh(cwd, "git ls-files 'x*' | git update-index --skip-worktree --stdin; touch -d @1 .git/index")
  assert(#fs.read(cwd .. "/.git/index") > 4 << 20)
  return cwd
end

local function run(cwd, script)
  need("sandbox")
  return fake.run(fake.doing(("(set -e; %s) >&2 || exit"):format(script)), {}, { cwd = cwd })
end

describe("a large index", function()
  it("reaches the agent with its time, and stays the user's if it is only refreshed", function()
    local cwd = large_repository()
    local before = fs.read(cwd .. "/.git/index")
    local script = '[ "$(stat -c %Y .git/index)" = 1 ]; [ "$(git ls-files | wc -l)" = 2201 ]; '
    run(cwd, script .. "touch -d @2 file; git update-index --refresh"):expect(0)
    assert.is_true(before == fs.read(cwd .. "/.git/index"))
  end)

  it("comes back with what the agent has staged", function()
    local cwd = large_repository()
    run(cwd, "echo 2 >file; git add file"):expect(0)
    assert.equal("2", git.run(cwd, "show", ":file"))
  end)

  it("stays the user's if the agent damages it in place", function()
    local cwd = large_repository()
    local before = fs.read(cwd .. "/.git/index")
    local notices = run(cwd, "printf X 1<>.git/index"):all("notice", "message")
    assert.matches("damaged the index; yours is as it was", table.concat(notices))
    assert.is_true(before == fs.read(cwd .. "/.git/index"))
  end)
end)
