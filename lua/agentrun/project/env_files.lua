-- The secrets in a project's own env files. The agent and its tests may read those files, but the
-- model sees a stand-in for each secret; where it writes one back, the secret takes its place.

local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local indexes = require("agentrun.project.git.index")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local redact = require("agentrun.base.text.redact")
local secrets = require("agentrun.base.text.secrets")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local env_file = lazy_require("agentrun.base.text.env_file")

local env_files = {}

local MAX_FILE_BYTES = 1 << 20

--- Folders of other people's code, which can be huge. So is any folder that has one of the MARKS.
-- stylua: ignore
local SKIPPED = {
  [".git"] = true, [".hg"] = true, node_modules = true, bower_components = true,
  ["site-packages"] = true, __pycache__ = true, [".pnpm-store"] = true, [".yarn"] = true,
}
local MARKS = { ["CACHEDIR.TAG"] = true, ["pyvenv.cfg"] = true }
local SAMPLE_WORDS = { example = true, sample = true, template = true, dist = true }

---@class env_files.Secret
---@field name string of its variable
---@field text string
---@field stand_in string

---@class agentrun.EnvFiles
---@field private root string
---@field private repository? agentrun.Repository
---@field private redactor agentrun.Redactor
---@field private known table<string, env_files.Secret[]> by the file's path from the root
local EnvFiles = {}
EnvFiles.__index = EnvFiles

---@param name string
---@return boolean
local function is_env_file(name)
  if not name:find("env", 1, true) then
    return name:sub(1, #".dev.vars") == ".dev.vars"
  end
  return (name:find("^%.env") or name:find("%.env$") or name:find("%.env%.local$")) ~= nil
    or name == ".flaskenv"
end

---@param name string
---@return boolean
local function is_sample(name)
  for word in path.base(name):gmatch("%a+") do
    if SAMPLE_WORDS[word] then
      return true
    end
  end
  return false
end

--- The env files' paths from the root. No link to a folder is followed.
---@param root string
---@return string[]
local function find(root)
  local found, folders = {}, { "" }
  for _, folder in ipairs(folders) do
    local names, inner = fs.list_by_kind(root .. "/" .. folder)
    local is_rebuilt = false
    for _, name in ipairs(names) do
      if is_env_file(name) then
        found[#found + 1] = folder .. name
      end
      is_rebuilt = is_rebuilt or MARKS[name] and folder ~= ""
    end
    for _, name in ipairs(is_rebuilt and {} or inner) do
      if not SKIPPED[name] then
        folders[#folders + 1] = folder .. name .. "/"
      end
    end
  end
  table.sort(found)
  return found
end

--- Programs read a value with or without its escapes, and up to a # or beyond.
---@param bytes string
---@return { name: string, text: string }[]
local function secrets_in(bytes)
  local found, entries, is_account = {}, env_file.skim(bytes), {}
  for _, entry in ipairs(entries) do
    for _, name in ipairs(secrets.account_names(entry.name, entry.value)) do
      is_account[name] = true
    end
  end
  for _, entry in ipairs(entries) do
    local readings = { entry.written, entry.value }
    if entry.quote == "" then
      readings[3] = entry.value:match("^[^#]*")
    end
    for _, reading in ipairs(tables.unique(readings)) do
      for _, text in ipairs(secrets.private(entry.name, reading)) do
        if not is_account[text] then
          table.insert(found, { name = entry.name, text = text })
        end
      end
    end
  end
  return found
end

--- Reads the files, and has their secrets masked from now on. A value that an example or a tracked
--- env file shows is no secret, unless it is a well-known kind of key.
---@return string[] too_large the files that were not read
function EnvFiles:learn()
  local root = self.root
  local names = find(root)
  local index <close> = names[1] and self.repository and indexes.of(self.repository)
    or indexes.EMPTY
  local public, private, too_large = {}, {}, {}
  for _, name in ipairs(names) do
    local bytes = files.read_beneath(root, name, MAX_FILE_BYTES)
    local target = path.relative(files.resolve(path.join(root, name)), root) or name
    local is_public = index:tracks(name, false) or is_sample(name)
    local status = not (bytes or is_public) and fs.lstat(path.join(root, name))
    -- Other formats end in .env too, and can be large.
    if status and status.size > MAX_FILE_BYTES and path.base(name):find("^%.env") then
      too_large[#too_large + 1] = name
    end
    for _, secret in ipairs(secrets_in(bytes or "")) do
      if is_public then
        public[secret.text] = not secrets.find(secret.text)
      else
        private[#private + 1] = { file = target, name = secret.name, text = secret.text }
      end
    end
  end
  for _, secret in ipairs(private) do
    if not public[secret.text] then
      secret.stand_in = self.redactor:withhold(secret.text, secret.name)
      self.known[secret.file] = self.known[secret.file] or {}
      table.insert(self.known[secret.file], secret)
    end
  end
  return too_large
end

---@param text string
---@return string
local function literal(text)
  return (text:gsub("%p", "%%%0"))
end

--- Besides its stand-in, the model may have seen a secret masked in a check's output, or as
--- asterisks in a resumed transcript. Those say nothing of which it was, but the line's name does.
---@param content string
---@param secret env_files.Secret
---@return string
local function put_back(content, secret)
  local replacement = secret.text:gsub("%%", "%%%%")
  content = content:gsub(literal(secret.stand_in), replacement)
  content = content:gsub("[^\n]+", function(line)
    if line:match("^%s*([%w_.-]+)", line:match("^%s*export%s()")) ~= secret.name then
      return nil
    end
    return (
      line:gsub(literal(redact.MASK), replacement):gsub("%*+", function(stars)
        return #stars == #secret.text and secret.text or nil
      end)
    )
  end)
  return content
end

--- The agent may be running, so no link is followed, and the file is replaced in one step.
---@param root string
---@param name string
---@param content string
---@param mode integer
---@return true?, string?
local function replace(root, name, content, mode)
  local draft = ("%s.agentrun-%s"):format(name, system.random_hex(4))
  local file, message = fs.open_beneath(root, draft, "w", mode)
  if not file then
    return nil, message
  end
  local written, failure = files.fill(file, content)
  if not written then
    return nil, failure
  end
  local renamed, problem = fs.rename_beneath(root, draft, name)
  return renamed, problem
end

--- Puts secrets back where the agent has written what the model saw of them. A file gets only its
--- own, or the agent could have those of a hidden file written where it can read them.
---@return table<string, true|string> mended by file: true, or why that failed
function EnvFiles:mend()
  local root, mended = self.root, {}
  for name, known in pairs(self.known) do
    local status = fs.lstat(path.join(root, name))
    local written = status
      and status.type == "file"
      and files.read_beneath(root, name, MAX_FILE_BYTES)
    if status and written and (written:find("[redacted", 1, true) or written:find("%*%*%*")) then
      local content = written
      for _, secret in ipairs(known) do
        content = put_back(content, secret)
      end
      if content ~= written then
        local replaced, message = replace(root, name, content, status.mode & 0x1FF)
        mended[name] = replaced or files.cause(message)
      end
    end
  end
  return mended
end

---@param root string
---@param repository? agentrun.Repository
---@param redactor agentrun.Redactor
---@return agentrun.EnvFiles
function env_files.new(root, repository, redactor)
  return setmetatable(
    { root = root, repository = repository, redactor = redactor, known = {} },
    EnvFiles
  )
end

return env_files
