local core_fs = require("agentrun.core.fs")
local fs = require("support.fs")

describe("fs.realpath", function()
  local root

  before_each(function()
    root = assert(core_fs.realpath(fs.temp_dir({ ["a/file"] = "", ["a/..."] = "" })))
    assert(core_fs.symlink("a", root .. "/link"))
    assert(core_fs.symlink("nothing", root .. "/dangling"))
  end)

  it("gives one name for every way to write a path", function()
    for _, way in ipairs({ "/a/file", "/link/file", "//a/file", "/a/./file", "/link/../a/file" }) do
      assert.equal(root .. "/a/file", core_fs.realpath(root .. way))
    end
    for _, way in ipairs({ "/a", "/a/", "/a/.", "/link" }) do
      assert.equal(root .. "/a", core_fs.realpath(root .. way))
    end
    assert.equal(root, core_fs.realpath(root .. "/a/.."))
    assert.equal(root .. "/a/...", core_fs.realpath(root .. "/a/..."))
    assert.equal("/", core_fs.realpath("/"))
  end)

  it("says why a path leads nowhere", function()
    for _, way in ipairs({ "/none", "/none/file", "/link/none", "/dangling" }) do
      assert.equal(core_fs.ENOENT, select(3, core_fs.realpath(root .. way)))
    end
    assert.equal(core_fs.ENOTDIR, select(3, core_fs.realpath(root .. "/a/file/below")))
  end)
end)
