local fs = require("support.fs")
local git = require("support.git")
local listing = require("agentrun.project.listing")
local tree = require("agentrun.core.tree")
local workdir = require("support.workdir")

describe("a folder", function()
  it("is read through no link, and never blocks", function()
    local path = fs.temp_dir({ ["real/file"] = "content" })
    workdir.sh(path, "ln -s real link; mkfifo pipe")
    local folder <close> = assert(tree.open(path))
    assert.equal("content", folder:read("real/file", 7))
    assert.equal("real", folder:read("link", 100))
    assert.is_nil(folder:read("real/file", 6))
    for _, name in ipairs({ "link/file", "real/../real/file", "pipe", "real" }) do
      assert.is_nil(folder:read(name, 100))
    end
    assert.is_nil(tree.open(path .. "/link"))
  end)

  it("lists many folders at once as it lists each, and none through a link", function()
    local files, paths = {}, {}
    for number = 1, 200 do
      paths[number] = ("p%d/m%d/"):format(number % 7, number)
      files[paths[number] .. "file" .. number] = ""
    end
    local path = fs.temp_dir(files)
    workdir.sh(path, "ln -s p1 link")
    local root <close> = assert(tree.open(path))
    local listings = assert(root:list_all(paths))
    for number, inner in ipairs(paths) do
      local folder <close> = assert(root:open(inner))
      assert.equal(folder:list(), listings[number])
      assert.equal("file" .. number, listing.entries(listings[number])[1].name)
    end
    assert.same({ "", "", "" }, root:list_all({ "link/", "link/m1/", "absent/" }))
    assert.is_nil(root:list_all({ "p1/", "p1/../p1/" }))
  end)
end)

describe("an index", function()
  local far_future_ns = math.maxinteger

  local function unconfirmed(path, mtime_ns)
    local folder <close> = assert(tree.open(path))
    local index = assert(tree.parse_index(fs.read(path .. "/.git/index"), "sha1", mtime_ns))
    local names = {}
    for _, entry in ipairs(listing.entries(index:unconfirmed("", folder:list()))) do
      names[entry.name] = true
    end
    return names
  end

  it("confirms only the files that are as git saw them, and older than itself", function()
    local path = git.repository({ same = "a", edited = "a", ["src/a"] = "a" })
    fs.populate(path, { edited = "ab", new = "a" })
    assert.same({ edited = true, new = true }, unconfirmed(path, far_future_ns))
    assert.same({ edited = true, new = true, same = true }, unconfirmed(path, 0))
  end)

  it("digests what is staged, and picks entries by their mode", function()
    local path = git.repository({ a = "a", b = "b" })
    git.run(path, "update-index", "--chmod=+x", "b")
    local index = assert(tree.parse_index(fs.read(path .. "/.git/index"), "sha1", 0))
    assert.equal(require("agentrun.core.system").sha256(index:staged()), index:digest())
    local plain, executable =
      index:staged(tonumber("100644", 8)), index:staged(tonumber("100755", 8))
    assert.matches("%za%z$", plain)
    assert.equal(index:staged(), plain .. executable)
  end)

  it("is read from the middle of a file, and is damaged if the file ends too soon", function()
    local content = fs.read(git.repository({ ["src/a"] = "a" }) .. "/.git/index")
    local function read(text)
      local file <close> = assert(io.open(fs.temp_file("before" .. text), "rb"))
      file:seek("set", #"before")
      return tree.read_index(file, #content, "sha1", 0)
    end
    assert.equal(tree.parse_index(content, "sha1", 0):staged(), read(content .. "after"):staged())
    assert.same({ nil, "it is damaged" }, { read(content:sub(1, -2)) })
  end)

  for _, version in ipairs({ "2", "4" }) do
    it("of version " .. version .. " survives any cut and any damaged byte", function()
      local path = git.repository({ ["src/a"] = "a", ["src/ab"] = "b" })
      git.run(path, "update-index", "--index-version", version)
      local content = fs.read(path .. "/.git/index")
      local whole = assert(tree.parse_index(content, "sha1", 0))
      assert.equal(git.run(path, "rev-parse", ":src/ab"), whole:find("src/ab"))
      for position = 1, #content do
        local cut = tree.parse_index(content:sub(1, position), "sha1", 0)
        assert.is_true(cut == nil or cut:staged() == whole:staged())
        local damaged = content:sub(1, position - 1) .. "\255" .. content:sub(position + 1)
        local index, message = tree.parse_index(damaged, "sha1", 0)
        assert.is_string(index and index:staged() or message)
      end
    end)
  end
end)
