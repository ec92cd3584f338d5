-- A report for a pull-request comment.

local field = require("agentrun.report.formats.common.field")
local gfm = require("agentrun.report.formats.common.gfm")
local sections = require("agentrun.report.formats.common.sections")
local summary = require("agentrun.report.formats.common.summary")

local MIN_DIFF_BYTES = 500

--- As much of the patch as fits in `room` bytes, or else the least that is worth showing.
---@param patch string
---@param room integer
---@return string
local function diff(patch, room)
  local length = math.max(room, MIN_DIFF_BYTES)
  local section
  repeat
    local is_whole = #patch <= length
    local text = field.text(is_whole and patch or patch:sub(1, length):match("^.*\n"))
    local title = is_whole and "Diff" or "Diff (only its beginning)"
    section, length = gfm.folded(title, gfm.block(text, "diff")), length * 9 // 10
  until #section <= room or length < MIN_DIFF_BYTES
  return section
end

---@type agentrun.Format
return {
  wants_diff = true,
  event = function(event, view)
    local run, patch = summary.add(view.state, event), view.diff or ""
    if event.type ~= "end" then
      return nil
    end
    return sections.join(run, {
      sections.heading,
      sections.facts,
      sections.test_changes,
      sections.checks,
      sections.answer,
      sections.refused_hosts,
      sections.warnings,
      sections.changes,
      function(_, room)
        return patch ~= "" and diff(patch, room) or nil
      end,
    })
  end,
}
