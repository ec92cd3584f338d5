-- The Keychain is read through a stand-in for the `security` program of macOS.
local async = require("agentrun.base.async")
local claude_login = require("agentrun.adapters.claude-code.login")
local fs = require("support.fs")
local store = require("agentrun.runtime.login.store")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local function nothing() end
local provider = claude_login.provider({ env = {}, read_file = nothing, read_json = nothing })
local source = tables.find(provider.credentials, function(credential)
  return credential.kind == "subscription"
end)

local LOGIN = '{"claudeAiOauth":{"accessToken":"%s"}}'

--- Returns the token, where it was found, and what `security` was asked.
local function read(answer)
  local folder = fs.temp_dir({ [".credentials.json"] = LOGIN:format("in-the-file") })
  fs.write(folder .. "/security", ('#!/bin/sh\necho "$*" > "$0.asked"\n%s'):format(answer))
  local where = store.of(source, { CLAUDE_CONFIG_DIR = folder, USER = "me" }, folder .. "/security")
  local document, _, name = async.run(store.read, where)
  return store.field(document, source.field), name, fs.read(folder .. "/security.asked"), folder
end

describe("the Keychain", function()
  it("comes before the file, with an item for each folder", function()
    local token, name, asked, folder = read(("echo '%s'"):format(LOGIN:format("in-the-keychain")))
    local service = "Claude Code-credentials-" .. system.sha256(folder):sub(1, 8)
    assert.equal("in-the-keychain", token)
    assert.equal("Keychain: " .. service, name)
    assert.equal(("find-generic-password -w -s %s -a me\n"):format(service), asked)
  end)

  it("may answer in hexadecimal", function()
    local hex = LOGIN:format("é"):gsub(".", function(byte)
      return ("%02x"):format(byte:byte())
    end)
    assert.equal("é", (read("echo " .. hex)))
  end)

  it("leaves it to the file if it has no such item", function()
    assert.equal("in-the-file", (read("exit 44")))
  end)
end)

it("a login file is read only once its writer has filled it", function()
  local name = fs.temp_file("")
  local text = async.run(function()
    local reading = async.spawn(store.read_file, name)
    async.sleep(0)
    fs.write(name, "{}")
    return reading:await()
  end)
  assert.equal("{}", text)
end)
