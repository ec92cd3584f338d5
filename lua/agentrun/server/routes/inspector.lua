-- The inspector's files. They hold no secret, so they are open: the page asks for the token.

local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")
local wording = require("agentrun.report.formats.common.wording")

--- The page may load our files and call our routes. It cannot turn a string into markup.
local HEADERS = {
  ["Content-Security-Policy"] = "default-src 'none'; script-src 'self'; style-src 'self'; "
    .. "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    .. "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  ["X-Frame-Options"] = "DENY",
  ["Cross-Origin-Opener-Policy"] = "same-origin",
  ["Referrer-Policy"] = "no-referrer",
}

--- What the inspector has in common with the HTML report.
local SHARED = {
  ["page.css"] = require("agentrun.report.formats.html.page.css"),
  ["wording.js"] = ("export default %s;\n"):format(json.encode(wording)),
}

---@param path string
---@param extension string
---@param media_type string
---@param summary string
---@return server.Route
local function file_route(path, extension, media_type, summary)
  return {
    method = "GET",
    path = path,
    summary = summary,
    is_open = true,
    replies = { [200] = media_type },
    handle = function(_, request)
      local name = (request.params.name or "index") .. extension
      local is_own, own = pcall(require, "agentrun.server.inspector." .. name)
      local bytes = is_own and own or SHARED[name]
      failure.unless("not_found", bytes, "the inspector has no such file; open /ui/")
      request.reply_headers = tables.merge(request.reply_headers, HEADERS)
      request:reply(200, media_type .. "; charset=utf-8", bytes)
    end,
  }
end

--- The address is relative, so that it also holds behind a proxy that adds a prefix.
---@param path string
---@return server.Route
local function redirect_route(path)
  return {
    method = "GET",
    path = path,
    summary = "Leads to the inspector.",
    is_open = true,
    replies = { [302] = true },
    handle = function(_, request)
      request.reply_headers.Location = "ui/"
      request:reply(302)
    end,
  }
end

---@type server.Route[]
return {
  redirect_route("/"),
  redirect_route("/ui"),
  file_route("/ui/", ".html", "text/html", "The inspector."),
  file_route("/ui/{name}.js", ".js", "text/javascript", "One of its scripts."),
  file_route("/ui/{name}.css", ".css", "text/css", "One of its style sheets."),
  file_route("/ui/{name}.svg", ".svg", "image/svg+xml", "Its icon."),
}
