-- A list of bounded weight. It keeps its beginning and its end, and drops from the middle.

---@class formats.Ends
---@field head any[]
---@field dropped integer
---@field private tail any[] a queue, from `first` to `last`
---@field private weights number[] of the tail's items
---@field private first integer
---@field private last integer
---@field private head_room number
---@field private tail_room number
---@field private on_drop? fun(item: any)
local Ends = {}
Ends.__index = Ends

---@param item any
---@param weight number
function Ends:add(item, weight)
  if self.head_room > 0 then
    self.head_room = self.head_room - weight
    table.insert(self.head, item)
    return
  end
  self.last, self.tail_room = self.last + 1, self.tail_room - weight
  self.tail[self.last], self.weights[self.last] = item, weight
  while self.tail_room < 0 do
    local oldest = self.tail[self.first]
    self.tail_room, self.dropped = self.tail_room + self.weights[self.first], self.dropped + 1
    self.tail[self.first], self.weights[self.first], self.first = nil, nil, self.first + 1
    if self.on_drop then
      self.on_drop(oldest)
    end
  end
end

--- What is kept after `head` and the dropped items.
---@return any[]
function Ends:rest()
  return table.move(self.tail, self.first, self.last, 1, {})
end

local ends = {}

---@param max_weight number shared evenly by the two ends
---@param on_drop? fun(item: any)
---@return formats.Ends
function ends.new(max_weight, on_drop)
  return setmetatable({
    head = {},
    dropped = 0,
    tail = {},
    weights = {},
    first = 1,
    last = 0,
    head_room = max_weight / 2,
    tail_room = max_weight / 2,
    on_drop = on_drop,
  }, Ends)
end

return ends
