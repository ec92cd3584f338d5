local fs = require("support.fs")
local git = require("support.git")
local pristine = require("agentrun.project.draft.pristine")
local tree = require("agentrun.core.tree")

describe("what a snapshot saves of a checkout", function()
  local function to_save(header, written_ns)
    local root = git.repository({ same = "1\n", edited = "1\n", [".gitignore"] = "out\n" })
    local origin = pristine.note({ root = root, of = root }, fs.temp_dir() .. "/blank", "sha1")
    origin.written_ns = written_ns or math.maxinteger
    fs.populate(root, { edited = "22\n", new = "" })
    local opened <close> = assert(tree.open(root))
    local folder = { path = root, listing = opened:list(), newest_ctime_ns = 1 }
    return pristine.open(origin, {}):to_save(folder, header)
  end
  local LATER = { stamps_writes = true, started_ns = math.maxinteger }

  it("is the rules, and what git has not written", function()
    assert.same({ [".gitignore"] = true, edited = true, new = true }, to_save(LATER))
  end)

  it("is also what could change unseen", function()
    assert.is_true(to_save(LATER, 0).same)
    assert.is_nil(to_save({ stamps_writes = true, started_ns = 1 }))
    assert.is_nil(to_save({ stamps_writes = false, started_ns = math.maxinteger }))
  end)
end)
