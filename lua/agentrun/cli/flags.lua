-- Which options a command takes.

local options = require("agentrun.config.options")
local tables = require("agentrun.base.tables")

---@param command agentrun.CommandSpec
---@param option agentrun.Option
---@return boolean
local function takes(command, option)
  return tables.index_of(command.groups, option.group) ~= nil
    and not tables.index_of(command.except or {}, option.key)
    and (not command.only or tables.index_of(command.only, option.key) ~= nil)
end

--- Every option that a command takes, by its flag.
---@param command agentrun.CommandSpec
---@return table<string, table>
---@return table<string, string> long the flag that each short one stands for
return function(command)
  local flags, long = {}, {}
  for _, option in ipairs(options.list) do
    if takes(command, option) then
      local value = option.choices and option.type ~= "flag" and table.concat(option.choices, "|")
      flags[option.flag] = {
        key = option.key,
        value = option.value or value or nil,
        list = option.list or option.repeats,
        joins = option.repeats,
        help = (command.help or {})[option.key] or option.help,
      }
      if option.short then
        long[option.short] = option.flag
      end
    end
  end
  for _, own in ipairs(command.own or {}) do
    flags[own.flag] = tables.merge(own, { key = own.flag:sub(3):gsub("-", "_"), own = true })
    if own.short then
      long[own.short] = own.flag
    end
  end
  return flags, long
end
