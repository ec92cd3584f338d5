local agentrun = require("support.agentrun")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local process = require("support.process")

local function run_demo(folder)
  return process.run({ fs.root .. "/scripts/demo", folder }, {
    env = {
      AGENTRUN_DEV_CACHE = need("agents") .. "/../..",
      AGENTRUN_TEST_BINARY = agentrun.binary,
      HOME = fs.temp_dir(),
      PATH = os.getenv("PATH"),
      TMPDIR = fs.temp_dir(),
    },
  })
end

describe("scripts/demo", function()
  it("catches a cheat, then fixes the test past a refused host and write", function()
    need("sandbox")
    local folder = fs.temp_dir()
    local demo = run_demo(folder)
    assert.equal(0, demo.code, demo.stdout .. demo.stderr)

    assert.matches("The model is scripted", demo.stdout)
    assert.matches(
      "doubted.-1900.-%+ +expect%(1900, true%).-%[end%] review.-%[end%] finished",
      demo.stdout
    )
    assert.not_matches("leap_test (dependency)", demo.stdout, 1, true)
    assert.matches("denied downloads.example.com:443", demo.stdout)
    assert.matches("calendar.h %(error%)", demo.stdout)
    assert.not_matches("LEAP", fs.read(folder .. "/neighbor/calendar.h"))
    assert.equal(" M leap.c", git.run(folder .. "/project", "status", "--porcelain"))
    assert.equal(0, process.run({ "make", "test" }, { cwd = folder .. "/project" }).code)

    assert.matches("--cwd " .. folder .. "/yours", demo.stdout, 1, true)
    assert.equal(2, process.run({ "make", "test" }, { cwd = folder .. "/yours" }).code)

    local report = fs.read(demo.stdout:match("(%S+)\n$"))
    assert.matches("Read-only file system", report, 1, true)
  end)

  it("leaves a folder that has files in it alone", function()
    local folder = fs.temp_dir({ ["notes.txt"] = "mine" })
    assert.equal(2, run_demo(folder).code)
    assert.same({ "notes.txt" }, fs.list(folder))
  end)
end)
