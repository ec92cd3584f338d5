-- The frame of a self-contained page. It has no script, and its policy forbids scripts and every
-- request.

local markup = require("agentrun.report.formats.common.markup")
local parts = require("agentrun.report.formats.html.parts")
local style = require("agentrun.report.formats.html.page.css")

local tag = markup.tag

local POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"

---@class formats.Page
---@field title string
---@field about any the line above the verdict
---@field verdict formats.Markup
---@field sections formats.Section[]
---@field style? string added to the common one

---@param page formats.Page
---@return formats.Markup
local function head_of(page)
  return tag(
    "head",
    tag("meta", { charset = "utf-8" }),
    tag("meta", { ["http-equiv"] = "Content-Security-Policy", content = POLICY }),
    tag("meta", { name = "viewport", content = "width=device-width, initial-scale=1" }),
    tag("title", "agentrun: ", page.title),
    tag("style", markup.trusted(style .. (page.style or "")))
  )
end

---@param page formats.Page
---@return formats.Markup
local function body_of(page)
  local links = markup.each(page.sections, function(section)
    return tag("a", { href = "#" .. section.id }, section.title)
  end)
  local elements = markup.each(page.sections, function(section)
    return tag("section", { id = section.id }, parts.heading(section), section.content)
  end)
  return tag(
    "body",
    tag("nav", tag("div", tag("a.brand", { href = "#top" }, "agentrun"), links)),
    tag("main", tag("p.about", page.about), page.verdict, elements)
  )
end

---@param page formats.Page
---@return string
return function(page)
  local html = tag("html", { lang = "en" }, head_of(page), body_of(page))
  return "<!doctype html>\n" .. html.source .. "\n"
end
