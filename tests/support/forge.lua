-- As much of GitHub as the action uses, on loopback: the repository acme/shop, served from a real
-- bare one by git's own HTTP back end, and its pull requests.
--
--   local hub = forge.start(files)
--   hub:change(function(state) state.refused["POST /graphql"] = true end)
--   hub:state().pulls[1].draft
local cjson = require("cjson")
local fs = require("support.fs")
local git = require("support.git")
local process = require("support.process")

local forge = { TOKEN = "token-of-this-job-alone" }

local Forge = {}
Forge.__index = Forge

--- `pulls`, `comments`, users' `permissions`, and the requests that are `refused`.
function Forge:state()
  return cjson.decode(fs.read(self.folder .. "/state.json"))
end

function Forge:change(edit)
  local state = self:state()
  edit(state)
  fs.write(self.folder .. "/state.json", cjson.encode(state))
end

function forge.start(files)
  local permissions = { maintainer = "write", owner = "admin", stranger = "read" }
  local state = { pulls = {}, comments = {}, refused = {}, permissions = permissions }
  local folder = fs.temp_dir({ ["state.json"] = cjson.encode(state) })
  local bare = folder .. "/acme/shop.git"
  git.run(folder, "clone", "--quiet", "--bare", git.repository(files), bare)
  local job = process.start({ "lua5.4", fs.root .. "/tests/support/forge_main.lua", forge.TOKEN }, {
    cwd = folder,
    env = {
      PATH = os.getenv("PATH"),
      LUA_PATH = os.getenv("LUA_PATH"),
      LUA_CPATH = os.getenv("LUA_CPATH"),
    },
  })
  local url = "http://127.0.0.1:"
    .. job:wait_until("the forge listened", function()
      return job:stdout():match("^(%d+)\n")
    end)
  local env = {
    GITHUB_REPOSITORY = "acme/shop",
    GITHUB_SERVER_URL = url,
    GITHUB_API_URL = url,
    GITHUB_GRAPHQL_URL = url .. "/graphql",
  }
  return setmetatable({ folder = folder, bare = bare, env = env }, Forge)
end

return forge
