-- --hidden-tests: files that only the checks see.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local stamps = require("agentrun.project.original.stamps")

local hidden_tests = {}

---@param folder string
---@return boolean
local function holds_file(folder)
  for _, name in ipairs(files.names(folder)) do
    local inner = path.join(folder, name)
    if not files.is_folder(inner) or holds_file(inner) then
      return true
    end
  end
  return false
end

--- Rejects a folder that would judge nothing.
---@param config agentrun.Configuration
function hidden_tests.expect(config)
  for _, entry in ipairs(config.settings.entries.hidden_tests) do
    local problem
    if not files.is_folder(entry.value) then
      problem = "%s is not a folder"
    elseif not holds_file(entry.value) then
      problem = "%s is empty, or holds only empty folders"
    elseif path.within(config.workdir, files.resolve(entry.value)) then
      problem = "%s holds the workdir; name a folder with only the tests"
    elseif not config.values.checks[1] then
      problem = "nothing would run the tests in %s; add a --check"
    end
    if problem then
      layer.reject(entry.layer, "hidden_tests", problem, entry.value)
    end
  end
end

--- Copies them out of everyone's reach. Their names start where their layer's other paths in the
--- project do. Of two with one name, the higher rank's counts, and then the later one.
---@param config agentrun.Configuration
---@param scratch agentrun.Scratch
---@return original.Judged
function hidden_tests.save(config, scratch)
  local saved, ranks = {}, {}
  for number, entry in ipairs(config.settings.entries.hidden_tests) do
    local folder = path.join(scratch.path, "hidden-" .. number)
    local start = path.relative(layer.policy_folder(entry.layer, config), config.work_root)
    local place = path.absolute(start or ".", folder)
    failure.need(files.make_folders(assert(path.parent(place))))
    failure.need(fs.copy_tree(files.resolve(entry.value), place))
    stamps.take(folder):each_file(folder, function(file)
      local name = assert(path.relative(file, folder))
      if entry.layer.rank >= (ranks[name] or entry.layer.rank) then
        saved[name], ranks[name] = folder, entry.layer.rank
      end
    end)
  end
  return saved
end

return hidden_tests
