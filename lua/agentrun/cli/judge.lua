-- agentrun judge: the verdict on a change that was made elsewhere.

local conduct = require("agentrun.run")

local EXPECTED = "judge takes BASE or BASE..HEAD, as in agentrun judge origin/main..HEAD"

--- As in git, a side that is left empty is HEAD. Two dots and three mean the same.
---@param typed string
---@return git.Range?
local function parse_range(typed)
  local base, head = typed:match("^(.-)%.%.%.?(.*)$")
  if not base then
    return typed ~= "" and { base = typed } or nil
  elseif head:find("..", 1, true) or base .. head == "" then
    return nil
  end
  return { base = base == "" and "HEAD" or base, head = head == "" and "HEAD" or head }
end

---@param request agentrun.Request
---@return integer
return function(request)
  local range = parse_range(request.range or "")
  if range then
    request.given.revision, request.given.revision_asker = range.base, "judge"
  else
    request.mistake = request.mistake or EXPECTED
  end
  return conduct(request, function()
    return { range = range }
  end)
end
