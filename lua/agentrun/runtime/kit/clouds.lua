-- What a runtime needs to log in to a cloud by itself, under --credentials shared.

local clouds = {}

local OFF = { [""] = true, ["0"] = true, ["false"] = true, no = true, off = true }

---@param env table<string, string>
---@param ... string
---@return string?
function clouds.first(env, ...)
  for _, name in ipairs({ ... }) do
    if (env[name] or "") ~= "" then
      return env[name]
    end
  end
end

--- Whether a variable's value turns something on.
---@param value? string
---@return boolean
function clouds.is_on(value)
  return not OFF[(value or ""):lower():match("^%s*(.-)%s*$")]
end

--- A provider that the user has chosen and that agentrun cannot reach. The run must not go to the
--- runtime's own vendor in its place.
---@param source string what chose it
---@param remedy string
---@return agentrun.Cloud
function clouds.unsupported(source, remedy)
  local refusal = "%s may choose another provider, which agentrun cannot reach that way; %s"
  return { name = source, urls = {}, variables = {}, refusal = refusal:format(source, remedy) }
end

--- The region of the chosen profile in AWS's config file.
---@param lookup agentrun.ProviderLookup
---@return string?
local function profile_region(lookup)
  local file = clouds.first(lookup.env, "AWS_CONFIG_FILE") or lookup.home .. "/.aws/config"
  local profile, section = clouds.first(lookup.env, "AWS_PROFILE") or "default", nil
  for line in (lookup.read_file(file) or ""):gsub("^\u{FEFF}", ""):gmatch("[^\r\n]+") do
    section = line:match("^%s*%[%s*(.-)%s*%]") or section
    local region = line:match("^%s*region%s*=%s*([%w-]+)")
    if region and section and section:gsub("^profile%s+", "") == profile then
      return region
    end
  end
end

---@param lookup agentrun.ProviderLookup
---@return string
local function aws_region(lookup)
  return clouds.first(lookup.env, "AWS_REGION", "AWS_DEFAULT_REGION")
    or profile_region(lookup)
    or "us-east-1"
end

---@param lookup agentrun.ProviderLookup
---@param url? string in place of the region's
---@return agentrun.Cloud
function clouds.bedrock(lookup, url)
  local region = aws_region(lookup)
  local function service(name)
    return ("https://%s.%s.amazonaws.com"):format(name, region)
  end
  return {
    name = "Amazon Bedrock",
    urls = { url or service("bedrock-runtime"), service("bedrock"), service("sts") },
    variables = { "AWS_*" },
    files = {
      AWS_CONFIG_FILE = ".aws/config",
      AWS_SHARED_CREDENTIALS_FILE = ".aws/credentials",
      AWS_WEB_IDENTITY_TOKEN_FILE = false,
    },
  }
end

--- Bedrock's endpoint that speaks each vendor's own API.
---@param lookup agentrun.ProviderLookup
---@param url? string in place of the region's
---@return agentrun.Cloud
function clouds.mantle(lookup, url)
  local cloud, region = clouds.bedrock(lookup), aws_region(lookup)
  table.insert(cloud.urls, 1, url or ("https://bedrock-mantle.%s.api.aws"):format(region))
  return cloud
end

---@param region? string
---@return string
local function vertex_url(region)
  if region == "us" or region == "eu" then
    return ("https://aiplatform.%s.rep.googleapis.com"):format(region)
  end
  local prefix = region and region ~= "global" and region .. "-" or ""
  return ("https://%saiplatform.googleapis.com"):format(prefix)
end

---@param region? string
---@param url? string in place of the region's
---@return agentrun.Cloud
function clouds.vertex(region, url)
  return {
    name = "Google Vertex AI",
    urls = {
      url or vertex_url(region),
      "https://oauth2.googleapis.com",
      "https://sts.googleapis.com",
      "https://iamcredentials.googleapis.com",
    },
    variables = { "GOOGLE_CLOUD_*", "GCLOUD_PROJECT" },
    files = {
      GOOGLE_APPLICATION_CREDENTIALS = ".config/gcloud/application_default_credentials.json",
    },
  }
end

return clouds
