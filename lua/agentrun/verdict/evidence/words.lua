-- What the checks have shown, in plain words.

local some_of = require("agentrun.base.text.some_of")
local tables = require("agentrun.base.tables")

local words = {}

local MAX_NAMED = 3

--- As in "a, b, c and 2 more".
---@param items string[]
---@return string
function words.some(items)
  return some_of(items, MAX_NAMED)
end

--- Each phrase has its singular, then its plural.
-- stylua: ignore
local PHRASES = {
  { "broken", "fails now", "fail now" },
  { "doubted", "passes only as changed", "pass only as changed" },
  { "lost", "no longer runs", "no longer run" },
  { "fixed", "failed before and passes now", "failed before and pass now" },
  { "proving", "fails on the old code and passes now", "fail on the old code and pass now" },
  { "new", "is new", "are new" },
  { "still_failing", "still fails", "still fail" },
  { "still_passing", "still passes", "still pass" },
  { "passing", "passes", "pass" },
}

--- As in "2 tests failed before and pass now; 41 still pass".
---@param counts table<string, integer>
---@return string[]
function words.counted(counts)
  local is_first = true
  return tables.collect(PHRASES, function(phrase)
    local count = counts[phrase[1]] or 0
    if count == 0 then
      return nil
    end
    local noun = is_first and (count == 1 and "test " or "tests ") or ""
    is_first = false
    return ("%d %s%s"):format(count, noun, phrase[count == 1 and 2 or 3])
  end)
end

--- As in "the check `make test`", or "2 checks".
---@param check_names string[]
---@return string
function words.checks(check_names)
  return #check_names == 1 and ("the check `%s`"):format(check_names[1])
    or #check_names .. " checks"
end

return words
