local fs = require("support.fs")
local shell = require("support.shell")
local store = require("agentrun.run.transcripts.store")
local transcripts = require("agentrun.run.transcripts")

--- Saves two files, and runs a shell line in the sandbox's folder after reading the first.
local function save_while(line)
  local root = fs.temp_dir()
  local folder = fs.temp_dir({ ["state/a"] = "own", ["state/b"] = "own", ["host/b"] = "private" })
  local redactor = {}
  function redactor.blot(_, content)
    shell.run("sh", "-c", 'cd "$0" && ' .. line, folder)
    line = "true"
    return content
  end
  local config = { values = { session_dir = root }, tree = { root = folder }, workdir = folder }
  local runtime = { name = "probe", adapter = { session_files = { "*" } } }
  local transcript =
    transcripts.open({ config = config, request = {}, redactor = redactor }, runtime)
  transcript:restore({
    folder = folder,
    state_folder = folder .. "/state",
    box = { workdir = "/" },
  })
  transcript:write("id")
  return store.load(root, "probe", "id")
end

describe("a save beside a running agent", function()
  it("does not follow a link that takes the private folder's place meanwhile", function()
    assert.same({ a = "own", b = "own" }, save_while("true").contents)
    assert.is_nil(save_while("mv state moved && ln -s host state"))
  end)
end)
