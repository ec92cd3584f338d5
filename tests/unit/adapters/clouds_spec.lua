local clouds = require("agentrun.runtime.kit.clouds")

describe("a cloud's host", function()
  it("for Bedrock is in the region of the variables, or else of the profile", function()
    local config = "\u{FEFF}[default]\r\nregion = eu-west-1\r\n[profile work]\nregion=ap-south-1\n"
      .. "[profile bare]\n[sso-session bare]\nregion = us-west-2"
    local function read_file(name)
      return name == "/home/user/.aws/config" and config or nil
    end
    for env, region in pairs({
      [{}] = "eu-west-1",
      [{ AWS_PROFILE = "work" }] = "ap-south-1",
      [{ AWS_PROFILE = "bare" }] = "us-east-1",
      [{ AWS_CONFIG_FILE = "/missing" }] = "us-east-1",
      [{ AWS_REGION = "eu-north-1" }] = "eu-north-1",
    }) do
      local cloud = clouds.bedrock({ env = env, home = "/home/user", read_file = read_file })
      assert.equal(("https://bedrock-runtime.%s.amazonaws.com"):format(region), cloud.urls[1])
    end
  end)

  it("for Vertex depends on the kind of region", function()
    for region, host in pairs({
      eu = "aiplatform.eu.rep",
      us = "aiplatform.us.rep",
      global = "aiplatform",
      ["us-east5"] = "us-east5-aiplatform",
    }) do
      assert.equal(("https://%s.googleapis.com"):format(host), clouds.vertex(region).urls[1])
    end
  end)
end)
