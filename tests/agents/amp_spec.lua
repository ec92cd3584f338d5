-- Amp's server runs the model over a private protocol, so the real CLI is followed to its door.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fs = require("support.fs")
local need = require("support.need")
local site = require("support.site")
local tables = require("agentrun.base.tables")

local HOST, KEY = "amp.example.com", "the-real-key-0123456789"
local THREAD = "T-00000000-0000-7000-8000-000000000000"

local function page(text)
  return { body = text, type = "application/json" }
end

local function start(...)
  need("sandbox")
  local user = '{"id":"u","email":"user@example.com","username":"user","features":[]}'
  local thread = { threadId = THREAD, wsToken = "token", ownerUserId = "u", threadVersion = 0 }
  local server = site.start({ HOST }, {
    ["/api/internal"] = page(('{"ok":true,"result":%s}'):format(user)),
    ["/api/thread-actors"] = page(cjson.encode(thread)),
  })
  local secrets = cjson.encode({ ["apiKey@https://ampcode.com/"] = KEY })
  local job = agentrun.start({ "amp", "--prompt", "Go.", "--base-url", "https://" .. HOST, ... }, {
    home = fs.temp_dir({ [".local/share/amp/secrets.json"] = secrets }),
    path = { need("agents") },
    env = { SSL_CERT_FILE = server.ca_file },
  })
  return job, server
end

describe("Amp", function()
  it("asks its server for a thread and a WebSocket from inside the sandbox", function()
    local job, server = start("--credentials=shared", "--effort=high")
    local ending = job:wait():expect(1).ending
    local function request_for(prefix)
      return assert(
        tables.find(server:requests(), function(request)
          return request.path:sub(1, #prefix) == prefix
        end),
        prefix
      )
    end
    assert.equal("Bearer " .. KEY, request_for("/api/thread-actors").headers.authorization)
    assert.equal("websocket", request_for("/actors/gateway/").headers.upgrade)
    assert.equal("network", ending.reason)
  end)

  for detail, options in pairs({
    ["pass --credentials shared"] = {},
    ["chooses its own models"] = { "--credentials=shared", "--model=opus" },
    ["always reads the workdir's AGENTS.md"] = { "--credentials=shared", "--context=none" },
  }) do
    it("is rejected with: " .. detail, function()
      local job, server = start(table.unpack(options))
      assert.matches(detail, job:wait():expect(2).ending.detail, 1, true)
      assert.same({}, server:requests())
    end)
  end
end)
