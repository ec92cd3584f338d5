-- Files and commands, for the SDK's `fs` calls and `runProcess`. All happen in a sandbox.

local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local schemas = require("agentrun.server.schemas")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local disk = lazy_require("agentrun.server.disk")
local env_file = lazy_require("agentrun.base.text.env_file")
local sandboxed = lazy_require("agentrun.server.sandboxed")
local shell = lazy_require("agentrun.base.text.shell")

local DEFAULT_TIMEOUT_MS = 30000

local SESSION = { session = schemas.STRING }
local PATH_QUERY = tables.merge(SESSION, { path = schemas.STRING })

---@param server server.Server
---@param request server.Request
---@param default? string for a request without a path
---@return server.Disk
local function open(server, request, default)
  local name = request.query.path ~= "" and request.query.path or default
  failure.unless("invalid_request", name, "there is no path; add ?path=")
  return disk.open(server, request.query.session, name)
end

---@param server server.Server
---@param request server.Request
local function read(server, request)
  local function take(chunk)
    if not request.status then
      request:begin("application/octet-stream")
    end
    return request:write(chunk)
  end
  open(server, request):run("read", { read_only = true, take = take })
  take("")
  request:finish()
end

---@param server server.Server
---@param request server.Request
---@return table
local function move(server, request)
  local pair = disk.open(server, request.query.session, request.body.from, request.body.to)
  local from, to = table.unpack(pair.paths)
  if path.within(from, to) or path.within(to, from) then
    failure.raise("invalid_request", "one of %s and %s holds the other", from, to)
  end
  pair:run("move", nil, system.random_hex(6), request.body.overwrite and "yes" or "")
  return { from = from, to = to }
end

--- The variables are set inside the sandbox, where they cannot steer agentrun. They get there
--- through standard input, since anybody can read a command line.
---@param server server.Server
---@param request server.Request
---@return table
local function run(server, request)
  local asked = request.body
  local target = disk.open(server, request.query.session, asked.cwd or ".")
  local steps = { "cd " .. shell.quote(target.paths[1]) }
  for name, value in pairs(asked.env or {}) do
    failure.unless("invalid_request", env_file.valid_name(name), name .. " cannot name a variable")
    steps[#steps + 1] = ("export %s=%s"):format(name, shell.quote(value))
  end
  local command = ("'%s'"):format(asked.command:gsub("'", [['\'']]))
  steps[#steps + 1] = ("exec %s %s </dev/null"):format(command, shell.join(asked.args or {}))
  local script = table.concat(steps, " && ") .. "\n"
  failure.unless("invalid_request", not script:find("%z"), "a word or a variable holds a NUL")

  local result = sandboxed.run(server, target.workdir, {
    argv = { "sh" },
    input = script,
    timeout_ms = math.tointeger(asked.timeoutMs) or DEFAULT_TIMEOUT_MS,
    max_bytes = math.tointeger(asked.maxOutputBytes),
  })
  return {
    exitCode = result.timed_out and json.null or result.exit_code,
    timedOut = result.timed_out,
    stdout = result.stdout,
    stderr = result.stderr,
    stdoutTruncated = result.is_stdout_cut,
    stderrTruncated = result.is_stderr_cut,
    durationMs = result.duration_ms,
  }
end

---@type server.Route[]
return {
  {
    method = "GET",
    path = "/v1/fs/entries",
    summary = "List a folder.",
    query = PATH_QUERY,
    replies = { [200] = "Entries" },
    handle = function(server, request)
      return open(server, request, "."):list()
    end,
  },
  {
    method = "GET",
    path = "/v1/fs/stat",
    summary = "Describe a file or a folder.",
    query = PATH_QUERY,
    replies = { [200] = "Entry" },
    handle = function(server, request)
      return open(server, request):stat()
    end,
  },
  {
    method = "GET",
    path = "/v1/fs/file",
    summary = "Read a file.",
    query = PATH_QUERY,
    replies = { [200] = "application/octet-stream" },
    handle = read,
  },
  {
    method = "PUT",
    path = "/v1/fs/file",
    summary = "Write a file, and make the folders above it.",
    query = PATH_QUERY,
    body = "application/octet-stream",
    replies = { [200] = "Written" },
    handle = function(server, request)
      local target = open(server, request)
      local content = request:read(server.options.max_body)
      target:run("write", { input = content }, tostring(#content), system.random_hex(6))
      return { path = target.paths[1], bytesWritten = #content }
    end,
  },
  {
    method = "DELETE",
    path = "/v1/fs/entry",
    summary = "Remove a file or a folder.",
    query = tables.merge(PATH_QUERY, { recursive = schemas.BOOLEAN }),
    replies = { [200] = "Path" },
    handle = function(server, request)
      local target = open(server, request)
      if target.paths[1] == target.workdir then
        failure.raise("permission_denied", "%s is a workdir; remove what it holds", target.workdir)
      end
      target:run(request.query.recursive and "remove_tree" or "remove")
      return { path = target.paths[1] }
    end,
  },
  {
    method = "POST",
    path = "/v1/fs/mkdir",
    summary = "Make a folder, and those above it.",
    query = PATH_QUERY,
    replies = { [200] = "Path" },
    handle = function(server, request)
      local target = open(server, request)
      target:run("make_folder")
      return { path = target.paths[1] }
    end,
  },
  {
    method = "POST",
    path = "/v1/fs/move",
    summary = "Move a file or a folder.",
    query = SESSION,
    body = "Move",
    replies = { [200] = "Move" },
    handle = move,
  },
  {
    method = "POST",
    path = "/v1/fs/upload-batch",
    summary = "Unpack a tar archive into a folder.",
    query = PATH_QUERY,
    body = "application/x-tar",
    replies = { [200] = "Uploaded" },
    handle = function(server, request)
      return open(server, request, "."):unpack(request:read(server.options.max_body))
    end,
  },
  {
    method = "POST",
    path = "/v1/processes/run",
    summary = "Run a command to its end.",
    query = SESSION,
    body = "Command",
    replies = { [200] = "Result" },
    handle = run,
  },
}
