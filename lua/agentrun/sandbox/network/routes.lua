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

--- What to tell the user of a path that the model's route does not have. A runtime does without
--- what it only reads, so that is told only if its adapter lists such paths and lacks this one.
---@param model agentrun.ModelRoute
---@param event core.ProxyEvent
---@return string?
function routes.explain_refusal(model, event)
  local base, reason = model.route.url:match("^%a+://[^/]*(.-)/?$"), nil
  for _, prefix in ipairs(tables.sorted_keys(model.refused or {})) do
    if (event.path .. "/"):find(base .. prefix .. "/", 1, true) == 1 then
      reason = model.refused[prefix]
    end
  end
  local only_reads = event.method == "GET" or event.method == "HEAD"
  if only_reads and (reason or not model.refused) then
    return nil
  end
  reason = reason or "the adapter does not list this path"
  return ("the gateway refused %s %s: %s"):format(event.method, event.path, reason)
end

return routes
