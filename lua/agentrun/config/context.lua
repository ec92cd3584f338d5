-- The value of --context: how much comes from the workdir, and whether the user's set-up does.

local tables = require("agentrun.base.tables")

local context = { LEVELS = { "none", "instructions", "project" }, DEFAULT = "instructions" }

--- A later level replaces an earlier one, as with any option that is given twice.
---@param text string words with commas between them
---@return string? value a level, and ",user" if that is wanted
function context.parse(text)
  local level, user = context.DEFAULT, ""
  for word in (text .. ","):gmatch("%s*(.-)%s*,") do
    if word == "user" then
      user = ",user"
    elseif tables.index_of(context.LEVELS, word) then
      level = word
    else
      return nil
    end
  end
  return level .. user
end

---@param value string
---@return "none"|"instructions"|"project"
function context.level(value)
  return (value:match("^%a+"))
end

---@param value string
---@return boolean
function context.has_user(value)
  return value:find(",user$") ~= nil
end

--- Whether one value loads something that another does not.
---@param value string
---@param than string
---@return boolean
function context.exceeds(value, than)
  local function height(of)
    return tables.index_of(context.LEVELS, context.level(of))
  end
  return height(value) > height(than) or context.has_user(value) and not context.has_user(than)
end

return context
