-- Rewrites the end of docs/options.md, from the command and option tables.

local flags_of = require("agentrun.cli.flags")
local listing = require("agentrun.cli.listing")
local options = require("agentrun.config.options")
local tables = require("agentrun.base.tables")

local MARK = "<!-- scripts/reference writes the rest. -->\n"

---@param term string
---@param help string
---@return string
local function entry(term, help)
  return ("- `%s`: %s"):format(term, (help:gsub("[*<]", "\\%0"):gsub("@%a+", "`%0`")))
end

---@param group agentrun.OptionGroup
---@return string
local function list_options(group)
  local flags = flags_of({ groups = { group.name } })
  local entries = tables.collect(group, function(option)
    local spec = flags[option.flag]
    local term = spec.value and option.flag .. " " .. spec.value or option.flag
    return entry(spec.list and term .. "…" or term, spec.help)
  end)
  return ("### %s\n\n%s\n"):format(group.title, table.concat(entries, "\n"))
end

---@param page string
---@return string
return function(page)
  local _, last = page:find(MARK, 1, true)
  local commands = tables.collect(listing.under(), function(command)
    return entry(command.name, command.summary)
  end)
  return table.concat({
    page:sub(1, (assert(last, "the page lacks the line " .. MARK))),
    "## Commands\n",
    table.concat(commands, "\n") .. "\n",
    "## Options\n",
    table.unpack(tables.collect(options.groups, list_options)),
  }, "\n")
end
