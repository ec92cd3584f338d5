-- The pieces that the page's sections share.

local markup = require("agentrun.report.formats.common.markup")
local units = require("agentrun.report.formats.common.units")
local wording = require("agentrun.report.formats.common.wording")

local tag = markup.tag

local parts = {}

---@class formats.Section
---@field id string
---@field title string
---@field note? any shown beside the title
---@field content any

---@param section formats.Section
---@return formats.Markup
function parts.heading(section)
  return tag("h2", section.title, " ", tag("small", section.note))
end

--- The card at the top of a page.
---@param status string decides its colour and its icon
---@param words any[] the heading, and what stands under it
---@param figures string[][] each a name and a value
---@param answers? formats.Markup
---@return formats.Markup
function parts.verdict(status, words, figures, answers)
  local look = wording.statuses[status] or wording.statuses.running
  local icon =
    tag("svg", { viewBox = "0 0 24 24", ["aria-hidden"] = "true" }, tag("path", { d = look.icon }))
  local cells = markup.each(figures, function(figure)
    return tag("div", tag("dt", figure[1]), tag("dd", figure[2]))
  end)
  return tag(
    "header.card.verdict." .. look.tone,
    tag("div.outcome", icon, words),
    answers,
    cells[1] and tag("dl.figures", cells)
  )
end

--- Why a run ended as it did. The command of a check is set as code.
---@param detail string
---@return formats.Markup
function parts.detail(detail)
  local before, command, after = detail:match("^(the check )`([^`]+)`([^`]*)$")
  return tag("p.prose", before and { before, tag("code", command), after } or detail)
end

--- Says that something is not on the page. Nothing if the count is zero.
---@param count integer
---@param noun string
---@return formats.Markup|false
function parts.left_out(count, noun)
  return count > 0
    and tag("p.left-out", units.plural(count, noun), " left out to keep this page small")
end

--- A row that opens to show its body, or just a row if there is none.
---@param classes string
---@param line any
---@param body any
---@param is_open? boolean
---@return formats.Markup
function parts.row(classes, line, body, is_open)
  if not body then
    return tag("div.row." .. classes, tag("div.line", line))
  end
  return tag("details.row." .. classes, { open = is_open }, tag("summary.line", line), body)
end

--- "+10 −2" in colour.
---@param change table
---@return formats.Markup
function parts.line_counts(change)
  local added, removed = units.line_counts(change):match("^(%S+) %-(%S+)$")
  if not added then
    return tag("span.meta", units.line_counts(change))
  end
  return tag("span.meta", tag("span.plus", added), " ", tag("span.minus", "−", removed))
end

--- A table whose rows become cards on a narrow screen.
---@param headings string[]
---@param rows any[][]
---@return formats.Markup
function parts.table(headings, rows)
  local function line(cell_name, cells)
    return tag(
      "tr",
      markup.each(cells, function(cell, index)
        return tag(cell_name, { ["data-name"] = headings[index] }, cell)
      end)
    )
  end
  local body = markup.each(rows, function(cells)
    return line("td", cells)
  end)
  return tag(
    "div.card.scroll",
    tag("table", tag("thead", line("th", headings)), tag("tbody", body))
  )
end

return parts
