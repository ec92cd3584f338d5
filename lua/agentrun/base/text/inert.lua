-- A forge acts on words in a commit message, quoted or not, and a squash can make one of a pull
-- request's text. A zero-width space stops each of them, and the text reads as before.

local ZERO_WIDTH_SPACE = "\u{200b}"
local MAX_REFERENCE_BYTES = 500

-- GitHub's keywords, and those that GitLab and Gitea add.
local CLOSING = {}
for _, stem in ipairs({ "clos", "fix", "resolv", "implement", "reopen" }) do
  for _, ending in ipairs({ "", "e", "s", "es", "ed", "ing" }) do
    CLOSING[stem .. ending] = true
  end
end

local REFERENCES = { "[#!]%d", "gh%-%d", "https?://", "/issues/%d", "/pull/%d" }
local SKIPS = { "^skip[ _-]%a+%]", "^%a+[ _-]skip%]", "^no[ _-]ci%]" }

---@param text string
---@param patterns string[]
---@param position? integer
---@return boolean
local function has_any(text, patterns, position)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern, position) then
      return true
    end
  end
  return false
end

--- Whether the next word, other than "issue", refers to one.
---@param lower string
---@param position integer
---@return boolean
local function is_before_reference(lower, position)
  local start = lower:match("^[%s:]*issues?%s+()", position) or lower:match("^[%s:]*()", position)
  return has_any(lower:sub(start, start + MAX_REFERENCE_BYTES):match("^%S*"), REFERENCES)
end

--- The text without a mention, a keyword that closes an issue, or an order to skip CI.
---@param text string
---@return string
return function(text)
  local lower = text:lower()
  text = text:gsub("()(%a)(%a*)()", function(start, initial, rest, after)
    local acts = CLOSING[lower:sub(start, after - 1)] and is_before_reference(lower, after)
      or lower:sub(start - 1, start - 1) == "[" and has_any(lower, SKIPS, start)
      or lower:find("^skip%-checks:", start)
    return acts and initial .. ZERO_WIDTH_SPACE .. rest
  end)
  return ((" " .. text):gsub("%W@%f[%w]", "%0" .. ZERO_WIDTH_SPACE):sub(2))
end
