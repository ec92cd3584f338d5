-- The gateway's routes: the name of the one to the model, and those that add a host's token.

local tables = require("agentrun.base.tables")

local routes = {}

routes.MODEL = "model"

--- A request takes the first route that fits, so the longest URL leads, and each host ends with
--- a route that adds nothing, unless it is allowed only for its tokens.
---@param tokens agentrun.HostToken[]
---@return core.Route[]
function routes.for_tokens(tokens)
  local bare = tables.collect(tokens, function(token)
    return not token.is_exclusive and { url = token.url:match("^%a+://[^/]*") }
  end)
  local longest_first = tables.sorted_by(tokens, function(token)
    return token.read_only and -#token.url or -math.huge
  end)
  local listed = {}
  for index, token in ipairs(tables.concat(longest_first, bare)) do
    listed[index] = {
      name = ("%s (%d)"):format(token.url, index),
      kind = "host",
      url = token.url,
      intercept = true,
      needs_rule = true,
      read_only = token.read_only,
      dormant = token.for_setup,
      scope = token.scope,
      paths = { "/" },
      headers = { Authorization = token.authorization },
    }
  end
  return listed
end

return routes
