-- The lines in which two texts differ. The answer is always right, and not always the shortest.

local diff = {}

local CONTEXT_LINES = 2

--- How far ahead the texts are searched for a line that they share.
local MAX_SEARCHED_LINES = 2000

--- Lines that stand in place of others, with none in common between them.
---@class diff.Hunk
---@field old_start integer
---@field new_start integer
---@field removed string[]
---@field added string[]

---@param text string
---@return string[] lines each with its line break, if it has one
function diff.lines(text)
  local lines = {}
  for line in text:gmatch("[^\n]*\n?") do
    lines[#lines + 1] = line ~= "" and line or nil
  end
  return lines
end

--- The nearest places at which both have the same line, unless it is blank; or else their ends.
---@param old string[]
---@param new string[]
---@param old_at integer
---@param new_at integer
---@return integer old_at
---@return integer new_at
local function meeting(old, new, old_at, new_at)
  local in_old, in_new = {}, {}
  for ahead = 0, math.min(MAX_SEARCHED_LINES, math.max(#old - old_at, #new - new_at)) do
    local old_line, new_line = old[old_at + ahead], new[new_at + ahead]
    if old_line and old_line:find("%S") then
      in_old[old_line] = in_old[old_line] or old_at + ahead
    end
    if new_line and new_line:find("%S") then
      in_new[new_line] = in_new[new_line] or new_at + ahead
    end
    if in_new[old_line] then
      return old_at + ahead, in_new[old_line]
    elseif in_old[new_line] then
      return in_old[new_line], new_at + ahead
    end
  end
  return #old + 1, #new + 1
end

---@param old string[]
---@param new string[]
---@return diff.Hunk[]
function diff.hunks(old, new)
  local hunks, old_at, new_at = {}, 1, 1
  while old[old_at] or new[new_at] do
    if old[old_at] == new[new_at] then
      old_at, new_at = old_at + 1, new_at + 1
    else
      local old_end, new_end = meeting(old, new, old_at, new_at)
      while old_end > old_at and new_end > new_at and old[old_end - 1] == new[new_end - 1] do
        old_end, new_end = old_end - 1, new_end - 1
      end
      table.insert(hunks, {
        old_start = old_at,
        new_start = new_at,
        removed = table.move(old, old_at, old_end - 1, 1, {}),
        added = table.move(new, new_at, new_end - 1, 1, {}),
      })
      old_at, new_at = old_end, new_end
    end
  end
  return hunks
end

--- The hunks of a unified diff, each with the lines that lead up to it.
---@param before string
---@param after string
---@return string
function diff.show(before, after)
  local old, shown, shown_to = diff.lines(before), {}, 0
  local function show(mark, lines)
    for _, line in ipairs(lines) do
      table.insert(shown, mark .. line:gsub("\n$", "") .. "\n")
    end
  end
  for _, hunk in ipairs(diff.hunks(old, diff.lines(after))) do
    local lead = math.min(CONTEXT_LINES, hunk.old_start - 1 - shown_to)
    local old_count, new_count = lead + #hunk.removed, lead + #hunk.added
    local old_start = hunk.old_start - (old_count == 0 and 1 or lead)
    local new_start = hunk.new_start - (new_count == 0 and 1 or lead)
    table.insert(
      shown,
      ("@@ -%d,%d +%d,%d @@\n"):format(old_start, old_count, new_start, new_count)
    )
    show(" ", table.move(old, hunk.old_start - lead, hunk.old_start - 1, 1, {}))
    show("-", hunk.removed)
    show("+", hunk.added)
    shown_to = hunk.old_start + #hunk.removed - 1
  end
  return table.concat(shown)
end

return diff
