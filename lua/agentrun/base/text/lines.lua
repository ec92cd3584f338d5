-- Cuts text into lines.

local lines = {}

--- The lines that have their line break, without it, and what follows the last.
---@param text string
---@return string[] whole
---@return string rest
function lines.split(text)
  local whole, count, start = {}, 0, 1
  while true do
    local stop = text:find("\n", start, true)
    if not stop then
      return whole, text:sub(start)
    end
    count = count + 1
    whole[count], start = text:sub(start, stop - 1), stop + 1
  end
end

--- The lines, each with a line break.
---@param whole string[]
---@return string
function lines.join(whole)
  whole[#whole + 1] = "" -- Adding the last break to the text would copy it.
  local text = table.concat(whole, "\n")
  whole[#whole] = nil
  return text
end

--- Gives, for a `for` loop, the lines that each chunk completes. One that never ends is dropped.
---@param next_chunk fun(): string?
---@return fun(): string[]?
function lines.batches(next_chunk)
  local pieces = {}
  return function()
    for chunk in next_chunk do
      pieces[#pieces + 1] = chunk
      if chunk:find("\n", 1, true) then
        local whole, rest = lines.split(table.concat(pieces))
        pieces = { rest }
        return whole
      end
    end
  end
end

return lines
