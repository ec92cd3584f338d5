-- A race as one page: a column for each agent, made of the parts of a run's report.

local changes = require("agentrun.report.formats.html.changes")
local history = require("agentrun.run.history")
local markup = require("agentrun.report.formats.common.markup")
local overview = require("agentrun.report.formats.html.overview")
local page = require("agentrun.report.formats.html.page")
local parts = require("agentrun.report.formats.html.parts")
local standing = require("agentrun.race.standing")
local style = require("agentrun.race.race.css")
local tables = require("agentrun.base.tables")
local test_changes = require("agentrun.report.formats.html.tests")
local units = require("agentrun.report.formats.common.units")

local tag = markup.tag

---@param race race.Race
---@return formats.Markup
local function verdict(race)
  local title, why = standing.title(race)
  local trouble = race.findings:any() and race.findings:decide()
  local status = trouble and trouble.status
    or race.winner and assert(race.winner.result).status
    or "failed"
  local steps = markup.each(standing.next_steps(race), function(sentence)
    return tag("p.aside", sentence)
  end)
  local passed = tables.collect(race.contestants, function(contestant)
    return contestant:has_passed()
  end)
  local cost = standing.cost(race)
  return parts.verdict(status, {
    tag("h1", title),
    why and tag("p.prose", (why:gsub("^%l", string.upper)), ".") or false,
    trouble and trouble.detail ~= "" and tag("p.prose", trouble.detail),
    steps,
  }, {
    { "Passed", ("%d of %d"):format(#passed, #race.contestants) },
    cost and { "Cost of all", cost } or nil,
  })
end

---@param contestant race.Contestant
---@param is_winner boolean
---@return formats.Markup
local function card(contestant, is_winner)
  local label, tone = contestant:verdict()
  local result = contestant.result
  local facts = {
    { "Model", contestant.summary.model or contestant.model },
    { "Change", contestant:size() },
    { "Cost", contestant:cost() },
    { "Tokens", result and result.tokens > 0 and units.tokens(result.tokens) },
    { "Time", result and units.duration(result.duration_ms) },
    { "Run", contestant:id() },
  }
  return tag(
    "div.card.contestant." .. tone .. (is_winner and ".winner" or ""),
    tag("header", tag("b", contestant.name), tag("span.badge", is_winner and "★ ", label)),
    tag(
      "dl.facts",
      markup.each(facts, function(fact)
        return { tag("dt", fact[1]), tag("dd", fact[2] or "–") }
      end)
    ),
    contestant:why() ~= "" and parts.detail(contestant:why())
  )
end

---@param contestant race.Contestant
---@return formats.Section?
local function changes_of(contestant)
  local diff = contestant.folder and history.shown_patch({ folder = contestant.folder })
  return changes.section(contestant.summary, diff)
end

---@param contestant race.Contestant
---@return formats.Section?
local function answer_of(contestant)
  local answer = contestant.summary.verdict.result
  local content = tag("div.card", tag("div.exchange", tag("p.prose", { tabindex = 0 }, answer)))
  return answer and { id = "answers", title = "Answers", content = content }
end

--- One section of every run's report, side by side. Nil if no run has it.
---@param sorted race.Contestant[]
---@param section_of fun(contestant: race.Contestant): formats.Section?
---@return formats.Section?
local function side_by_side(sorted, section_of)
  local any
  local columns = markup.each(sorted, function(contestant)
    local section = section_of(contestant)
    any = any or section
    local heading = tag("h3", tag("b", contestant.name), " ", section and section.note)
    return tag("div", heading, section and section.content or tag("p.none", "None"))
  end)
  return any and { id = any.id, title = any.title, content = tag("div.columns", columns) }
end

---@param section_of fun(run: formats.Summary): formats.Section?
---@return fun(contestant: race.Contestant): formats.Section?
local function of_summary(section_of)
  return function(contestant)
    return section_of(contestant.summary)
  end
end

local SECTIONS = {
  of_summary(test_changes),
  changes_of,
  of_summary(overview.checks),
  answer_of,
  of_summary(overview.hosts),
}

---@param race race.Race
---@return string
return function(race)
  local sorted = assert(race.sorted)
  local cards = markup.each(sorted, function(contestant)
    return card(contestant, contestant == race.winner)
  end)
  local prompt = sorted[1].summary.prompt
  local task = tag("div.card", tag("div.exchange", tag("p.prose", { tabindex = 0 }, prompt)))
  return page({
    title = (standing.title(race)),
    about = "A race of " .. units.plural(#sorted, "agent"),
    verdict = verdict(race),
    sections = tables.concat(
      { { id = "agents", title = "Agents", content = tag("div.columns", cards) } },
      tables.collect(SECTIONS, function(section_of)
        return side_by_side(sorted, section_of)
      end),
      { prompt and { id = "task", title = "Task", content = task } }
    ),
    style = style,
  })
end
