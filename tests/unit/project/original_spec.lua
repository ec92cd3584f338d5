local async = require("agentrun.base.async")
local core_fs = require("agentrun.core.fs")
local cleanup = require("support.cleanup")
local fs = require("support.fs")
local git = require("support.git")
local mix = require("agentrun.project.original.mix")
local originals = require("agentrun.project.original")
local support = require("support.changes")
local workdir = require("support.workdir")
local working_tree = require("agentrun.project.draft.working_tree")

local IGNORED = {
  ["node_modules/runner/main.js"] = "real",
  ["node_modules/other/main.js"] = "other",
  ["target/CACHEDIR.TAG"] = "",
  ["target/app"] = "built",
}

--- Takes the original of a project, and lets `script` work on that.
local function after(script)
  local folder = git.repository({
    [".gitignore"] = "node_modules/\ntarget/\nout/\n",
    ["src/app"] = "old",
    ["tests/unit/app"] = "old test",
  })
  fs.populate(folder, IGNORED)
  local context = support.context(folder)
  local baseline = support.baseline(context)
  local original = async.run(originals.take, context, fs.temp_dir(), baseline.snapshot, {})
  workdir.sh(folder, script)
  local measured = assert(async.run(baseline.measure, baseline))
  return original, async.run(original.delivery, original, measured, fs.temp_dir())
end

local function listed(delivery)
  local lines = {}
  for index, change in ipairs(delivery.changes) do
    lines[index] = change.kind .. " " .. change.path .. (change.ignored and " (ignored)" or "")
  end
  return lines
end

--- The root of a draft with the changes whose paths match, and no overlay.
local function form_of(original, delivery, pattern)
  local kept = {}
  for _, change in ipairs(delivery.changes) do
    kept[#kept + 1] = change.path:find(pattern) and change or nil
  end
  local order = { delivery = delivery, kept = kept, over = {}, pause = function() end }
  local draft = async.run(mix, original, fs.temp_dir(), order)
  assert(async.run(draft.settle, draft, {}, {}))
  return draft.root
end

local function modified_ns(name)
  local status = core_fs.lstat(name)
  return status.modified_s * 1000000000 + status.modified_fraction_ns
end

describe("the changes from an original", function()
  it("name each file, also in the folders that a tool rebuilds", function()
    local _, delivery = after([[
      printf new >src/app; printf fake >node_modules/runner/main.js; rm -r node_modules/other tests
      mkdir -p lib/deep out/deep empty; touch lib/deep/a out/deep/a; chmod +x target/app]])
    assert.same({
      "added empty/ (ignored)",
      "added lib/deep/a",
      "deleted node_modules/other/main.js (ignored)",
      "modified node_modules/runner/main.js (ignored)",
      "added out/ (ignored)",
      "modified src/app",
      "modified target/app (ignored)",
      "deleted tests/unit/app",
    }, listed(delivery))
  end)

  it("see a write that keeps the size and the time", function()
    local _, delivery = after([[
      cd node_modules/runner; cp -p main.js was; printf fake >main.js
      touch -r was main.js; rm was]])
    assert.same({ "modified node_modules/runner/main.js (ignored)" }, listed(delivery))
  end)

  it("leave out what was installed again as it was, and commits", function()
    local _, delivery =
      after("cp -r node_modules n; rm -r node_modules; mv n node_modules; git tag a")
    assert.same({}, listed(delivery))
  end)

  it("can be read on both sides, as they were delivered, and through no link", function()
    local original, delivery = after("printf new >src/app; ln -s app src/link; rm tests/unit/app")
    fs.write(original.live .. "/src/app", "later")
    assert.same({ "old", "new" }, { original:read("src/app"), original:read("src/app", delivery) })
    assert.is_nil(original:read("src/link", delivery))
    assert.is_nil(original:read("tests/unit/app", delivery))
    assert.is_nil(original:read("../outside"))
    assert.same({ ".gitignore", "src/app", "tests/unit/app" }, original:list())
  end)
end)

describe("a mix of an original and the agent's work", function()
  local WORK = [[printf new >src/app; printf weak >tests/unit/app; printf newer >target/app
    printf fake >node_modules/runner/main.js; rm -r node_modules/other; mkdir out; touch out/a]]

  it("has the kept changes, and everything else as it was", function()
    local original, delivery = after(WORK)
    local root = form_of(original, delivery, "^src/")
    assert.same(
      { "new", "old test" },
      { fs.read(root .. "/src/app"), fs.read(root .. "/tests/unit/app") }
    )
    for name, text in pairs(IGNORED) do
      assert.equal(text, fs.read(root .. "/" .. name))
    end
    assert.is_false(fs.exists(root .. "/out"))
  end)

  it("equals the workdir if all are kept, also where files and folders swap", function()
    local original, delivery =
      after(WORK .. "; rm -r src/app tests; mkdir src/app; touch src/app/a; ln -s src tests")
    assert.same(workdir.contents(original.live), workdir.contents(form_of(original, delivery, "")))
  end)

  it("makes both sides' sources newer than both sides' outputs", function()
    local original, delivery = after(WORK)
    for _, kept in ipairs({ "^src/", "^target/" }) do
      local root = form_of(original, delivery, kept)
      for _, name in ipairs({ "/src/app", "/tests/unit/app" }) do
        assert.is_true(modified_ns(root .. name) > modified_ns(root .. "/target/app"))
      end
    end
  end)

  describe("with folders too large to copy", function()
    before_each(function()
      local limit = working_tree.HUGE_BYTES
      working_tree.HUGE_BYTES = 1
      cleanup.after_test(function()
        working_tree.HUGE_BYTES = limit
      end)
    end)

    it("starts without a build's outputs, and without what is new in the others", function()
      local original, delivery = after("touch node_modules/runner/hook.js; printf new >target/app")
      local root = form_of(original, delivery, "^src/")
      assert.same({ "main.js" }, fs.list(root .. "/node_modules/runner"))
      assert.is_false(fs.exists(root .. "/target"))
    end)

    it("is refused if it needs an old file back, and made if it keeps the new one", function()
      local original, delivery = after("printf fake >node_modules/runner/main.js")
      local _, raised = pcall(form_of, original, delivery, "^src/")
      assert.matches("node_modules/runner/main.js was changed, and its folder", tostring(raised))
      assert.equal(
        "fake",
        fs.read(form_of(original, delivery, "") .. "/node_modules/runner/main.js")
      )
    end)
  end)
end)
