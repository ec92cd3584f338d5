-- The program behind support.site. Its arguments: a JSON file of pages, a log, and the TLS files.
package.path = arg[0]:gsub("support/site_main%.lua$", "?.lua;") .. package.path

local cjson = require("cjson")
local http = require("support.model.http")

local function read(name)
  local file <close> = assert(io.open(name, "rb"))
  return file:read("a")
end

local pages, log = cjson.decode(read(arg[1])), assert(io.open(arg[2], "a"))

local function serve(request, connection)
  assert(log:write(cjson.encode(request), "\n"):flush())
  local page = pages[request.path:gsub("^http://[^/]*", ""):match("^[^?]*")] or { status = 404 }
  if page.raw then
    return connection:send(page.raw)
  end
  local is_let_in = not page.authorization or page.authorization == request.headers.authorization
  local body = is_let_in and (page.file and read(page.file) or page.body) or ""
  connection:send_head(is_let_in and math.tointeger(page.status or 200) or 401, {
    ["content-type"] = page.type or "text/plain",
    ["content-length"] = #body,
  })
  connection:send(body)
end

local server = http.new(serve, { certificate = arg[3], key = arg[4] })
if arg[5] ~= "plain" then
  server:listen(443, true)
end
print((server:listen(0)))
io.stdout:flush()
server:run()
