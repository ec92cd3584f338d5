--- A history that ends at a commit. A draft borrows from it in place of the user's repository, in
--- which later commits could be read: by a ref, by a reflog, or by listing the objects.
local alternates = require("agentrun.project.git.alternates")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local tables = require("agentrun.base.tables")

local need = failure.need

local sealed = {}

---@param location agentrun.Repository
---@return boolean
local function is_partial_clone(location)
  return nil
    ~= tables.find(files.names(location.common_dir .. "/objects/pack"), function(name)
      return name:find("%.promisor$")
    end)
end

--- Makes a repository that holds a commit, what came before it, and no other object.
---@param tools git.Tools
---@param location agentrun.Repository
---@param tips string[] the commit, and tags of it or of earlier ones
---@param folder string
function sealed.pack(tools, location, tips, folder)
  local objects = git.make_blank(folder, indexes.hash_of(location)) .. "/objects"
  need(files.make_folders(objects .. "/pack"))
  need(files.make_folders(objects .. "/info"))
  local source = alternates.quote(location.common_dir .. "/objects")
  need(files.write_atomic(objects .. "/info/alternates", source .. "\n"))
  -- Without a window git looks for no new deltas, and only copies those that it has.
  -- stylua: ignore
  local packs = tools:run(git.command(location.git_dir, {
    "pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset",
    "--missing=allow-any", objects .. "/pack/pack",
    env = { GIT_OBJECT_DIRECTORY = objects },
    stdin = table.concat(tips, "\n") .. "\n",
  }))
  need(os.remove(objects .. "/info/alternates"))
  for id in (is_partial_clone(location) and packs or ""):gmatch("%x+") do
    need(files.write_atomic(("%s/pack/pack-%s.promisor"):format(objects, id), ""))
  end
end

--- The branches and tags that lead to nothing later than a commit.
---@param tools git.Tools
---@param location agentrun.Repository
---@param commit string
---@return table<string, string> ids by the ref's name
function sealed.refs(tools, location, commit)
  -- stylua: ignore
  local listed = tools:run(git.command(location.git_dir, {
    "for-each-ref", "--merged=" .. commit, "--format=%(objectname) %(refname)",
    "refs/heads", "refs/remotes", "refs/tags",
  }))
  local refs = {}
  for id, name in listed:gmatch("(%x+) ([^\n]+)") do
    refs[name] = id
  end
  return refs
end

--- The user's folders that a sandbox must hide for the seal to hold.
---@param location agentrun.Repository
---@return string[]
function sealed.sources(location)
  local git_dirs = { location.common_dir, location.git_dir }
  return tables.concat(git_dirs, alternates.of(git_dirs))
end

return sealed
