-- The program behind support.forge. It runs in the forge's folder, and its argument is the token.
package.path = arg[0]:gsub("support/forge_main%.lua$", "?.lua;") .. package.path

local cjson = require("cjson")
local http = require("support.model.http")
local mime = require("mime")
local url = require("socket.url")

local BEARER, BASIC = "Bearer " .. arg[1], "Basic " .. mime.b64("x-access-token:" .. arg[1])
local REFUSAL = "Resource not accessible by integration"

local function read(name)
  local file <close> = assert(io.open(name, "rb"))
  return file:read("a")
end

local function write(name, text)
  local file <close> = assert(io.open(name, "wb"))
  assert(file:write(text))
end

local function serve_git(request, connection, path, query)
  write("request", request.text)
  local backend <close> = assert(
    io.popen(
      (
        "GIT_PROJECT_ROOT=. GIT_HTTP_EXPORT_ALL=1 REMOTE_USER=job REQUEST_METHOD=%s PATH_INFO=%q "
        .. "QUERY_STRING=%q CONTENT_TYPE=%q git http-backend <request"
      ):format(request.method, path, query, request.headers["content-type"] or "")
    )
  )
  local head, body = backend:read("a"):match("^(.-\r\n)\r\n(.*)$")
  connection:send_head(tonumber(head:match("Status: (%d+)")) or 200, {
    ["content-type"] = head:match("Content%-Type: (.-)\r"),
    ["content-length"] = #body,
  })
  connection:send(body)
end

local function has_branch(name)
  return os.execute(("git -C acme/shop.git show-ref --quiet %q"):format("refs/heads/" .. name))
end

local routes = {}

routes["GET /repos/acme/shop/collaborators/([^/]+)/permission"] = function(state, _, user)
  return 200, { permission = state.permissions[user] or "none" }
end

routes["GET /repos/acme/shop/pulls"] = function(state, query)
  for _, pull in ipairs(state.pulls) do
    if query.head == "acme:" .. pull.head and query.state == pull.state then
      return 200, { pull }
    end
  end
  return 200, "[]"
end

routes["POST /repos/acme/shop/pulls"] = function(state, pull)
  local fits = pull.title ~= "" and utf8.len(pull.title) <= 256 and utf8.len(pull.body) <= 65536
  if not (fits and has_branch(pull.head) and has_branch(pull.base)) then
    return 422, { message = "Validation Failed" }
  end
  table.insert(state.pulls, pull)
  pull.number, pull.node_id, pull.state = #state.pulls, "PR_" .. #state.pulls, "open"
  pull.html_url = "https://example.com/acme/shop/pull/" .. pull.number
  return 201, pull
end

routes["POST /repos/acme/shop/issues/(%d+)/comments"] = function(state, comment, number)
  table.insert(state.comments, { number = tonumber(number), body = assert(comment.body) })
  return 201, comment
end

routes["POST /graphql"] = function(state, call)
  local name = call.query:match("convertPullRequestToDraft%(input: { pullRequestId: %$(%w+) }%)")
  state.pulls[tonumber(call.variables[name]:match("^PR_(%d+)$"))].draft = true
  return 200, { data = { convertPullRequestToDraft = { pullRequest = { isDraft = true } } } }
end

local function answer(state, request, path, query)
  local line, fields = request.method .. " " .. path, {}
  if request.headers.authorization ~= BEARER then
    return 401, { message = "Bad credentials" }
  elseif state.refused[line] and path == "/graphql" then
    return 200, { errors = { { type = "FORBIDDEN", message = REFUSAL } } }
  elseif state.refused[line] then
    return 403, { message = REFUSAL }
  end
  for name, value in query:gmatch("([^&=]+)=([^&]*)") do
    fields[name] = url.unescape(value)
  end
  for pattern, route in pairs(routes) do
    local capture = line:match("^" .. pattern .. "$")
    if capture then
      return route(state, request.text ~= "" and cjson.decode(request.text) or fields, capture)
    end
  end
  return 404, { message = "Not Found" }
end

local server = http.new(function(request, connection)
  local path, query = request.path:match("^([^?]*)%??(.*)$")
  if path:find("^/acme/shop%.git/") and request.headers.authorization == BASIC then
    return serve_git(request, connection, path, query)
  end
  local state = cjson.decode(read("state.json"))
  local status, value = answer(state, request, path, query)
  write("state.json", cjson.encode(state))
  connection:send_json(status, type(value) == "string" and value or cjson.encode(value))
end)
print((server:listen(0)))
io.stdout:flush()
server:run()
