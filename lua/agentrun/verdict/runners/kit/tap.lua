-- Reads the Test Anything Protocol out of a check's output, which may hold several streams and any
-- other text. Subtests count through their parents.

local tap = {}

--- A longer line is no test's.
local MAX_LINE_BYTES = 4096

---@param line string
---@return agentrun.TestResult?
local function test_of(line)
  local negation, rest = line:match("^(n?o?t? ?)ok%f[ %z](.*)")
  if negation ~= "" and negation ~= "not " then
    return nil
  end
  local title = rest:match("^ *%d* *%-? *(.*)")
  local status = negation == "" and "passed" or "failed"
  local comment_at, directive = title:match("()%f[#\\]# *(%a*)")
  directive = (directive or ""):lower()
  if directive:find("^skip") or directive == "todo" then
    status = "skipped"
  end
  if status == "skipped" or directive == "time" then
    title = title:sub(1, comment_at - 1)
  end
  return { id = title:match("^.*%S") or "(no name)", status = status }
end

--- Nothing unless there is a plan or a version line: "ok" alone is too common a word.
---@param text string
---@return agentrun.TestResult[]?
---@return boolean? is_cut_short
function tap.parse(text)
  local tests, planned, plans, versions, has_bailed = {}, 0, 0, 0, false
  for whole in text:gmatch("[^\r\n]+") do
    local line = #whole <= MAX_LINE_BYTES and whole or ""
    local count, last = tonumber(line:match("^1%.%.(%d+)%f[ #%z]")), tests[#tests]
    if count then
      planned, plans = planned + count, plans + 1
    elseif line:find("^TAP version %d+") then
      versions = versions + 1
    elseif line:find("^Bail out!") then
      has_bailed = true
    elseif last and last.status == "failed" and not last.message and line:find("^%s*#") then
      last.message = line:match("^%s*# *(.*)")
    else
      tests[#tests + 1] = test_of(line)
    end
  end
  if plans + versions > 0 then
    return tests, has_bailed or #tests < planned or plans < versions
  end
end

return tap
