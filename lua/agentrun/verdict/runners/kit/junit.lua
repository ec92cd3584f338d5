-- Reads JUnit's XML, in the dialects that runners write. It takes one pass, and expands no entity
-- but those that XML has built in.

local lpeg = require("lpeg")

local C, Cc, Cf, Cg, Cp, Ct, P, S =
  lpeg.C, lpeg.Cc, lpeg.Cf, lpeg.Cg, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.S

local junit = {}

local ENTITIES = { lt = "<", gt = ">", amp = "&", quot = '"', apos = "'" }
local NOT_RUN = { disabled = true, notrun = true, skipped = true }

---@param text string
---@return string
local function unescape(text)
  return (
    text:gsub("&(#?%w+);", function(name)
      local code = tonumber(name:match("^#(%d%d?%d?%d?%d?%d?%d?)$"))
        or tonumber(name:match("^#x(%x%x?%x?%x?%x?%x?)$") or "", 16)
      return code and utf8.char(code) or ENTITIES[name]
    end)
  )
end

---@param opening string
---@param closing string
local function between(opening, closing)
  return P(opening) * (1 - P(closing)) ^ 0 * (P(closing) + -1)
end

local space = S(" \t\r\n") ^ 0
local name = C((1 - S(" \t\r\n<>/=\"'")) ^ 1)
local value = ('"' * C((1 - P('"')) ^ 0) * '"' + "'" * C((1 - P("'")) ^ 0) * "'") / unescape
local attributes = Cf(Ct("") * Cg(space * name * space * "=" * space * value) ^ 0, rawset)
local no_tag = (1 - P("<")) ^ 1
  + between("<!--", "-->")
  + between("<![CDATA[", "]]>")
  + between("<?", "?>")
  + between("<!", ">")
local function flag(pattern)
  return pattern * Cc(true) + Cc(false)
end
local next_tag = no_tag ^ 0 * "<" * flag("/") * name * attributes * space * flag("/") * ">" * Cp()

---@class runners.JunitCase: agentrun.TestResult
---@field class? string its `classname`, or else its suite's name

---@param fields table<string, string>
---@param suite table<string, string>
---@return runners.JunitCase
local function case_of(fields, suite)
  local title, class = fields.name or "", fields.classname or suite.name
  local id = title
  if class and class ~= "" and class ~= title then
    id = class .. "." .. title
  end
  return {
    id = id ~= "" and id or "(no name)",
    name = title:match("^[^[(]+"),
    class = class,
    file = fields.file or suite.file,
    status = NOT_RUN[fields.status] and "skipped" or "passed",
  }
end

--- Nothing if it is no such report.
---@param text string
---@return runners.JunitCase[]?
---@return boolean? is_cut_short
function junit.parse(text)
  local tests, suites, depth, at, case = {}, {}, 0, 1, nil
  repeat
    local is_closing, tag, fields, is_empty, after = next_tag:match(text, at)
    if depth == 0 and tag ~= "testsuites" and tag ~= "testsuite" then
      return nil
    elseif not tag then
      return tests, true
    elseif is_closing then
      suites[depth], depth = nil, depth - 1
    elseif tag == "testcase" then
      case = case_of(fields, suites[depth] or {})
      tests[#tests + 1] = case
    elseif case and (tag == "failure" or tag == "error") then
      case.status, case.message = "failed", fields.message or text:match("^%s*([^<\n]*)", after)
    elseif case and tag == "skipped" and case.status ~= "failed" then
      case.status = "skipped"
    end
    if tag == "testcase" and (is_closing or is_empty) then
      case = nil
    end
    if not (is_closing or is_empty) then
      depth = depth + 1
      suites[depth] = tag == "testsuite" and fields or nil
    end
    at = after
  until depth <= 0
  return tests, false
end

--- A runner's `read`, for the reports in its folder and in the project.
---@param seen agentrun.RunnerSeen
---@return agentrun.TestResult[]?, boolean?
function junit.read(seen)
  local all, is_any_cut_short = nil, false
  for _, list in ipairs({ seen.files, seen.reports }) do
    for _, file in ipairs(list) do
      local tests, is_cut_short = junit.parse(file.text)
      if tests then
        all = table.move(tests, 1, #tests, all and #all + 1 or 1, all or {})
        is_any_cut_short = is_any_cut_short or is_cut_short == true
      end
    end
  end
  return all, is_any_cut_short
end

return junit
