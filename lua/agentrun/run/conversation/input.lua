-- Reads the user's commands: a JSON object on each line.

local encoding = require("agentrun.base.text.encoding")
local json = require("agentrun.core.json")
local tables = require("agentrun.base.tables")

local input = {}

local IMAGE_KINDS = { "png", "jpeg", "gif", "webp" }
local REPLIES = { "once", "run", "always", "reject" }

local SKIPPED = {
  not_json = "the line is not a JSON object",
  too_long = "the line is longer than 64 MiB",
  too_deep = "the line is nested too deeply",
  truncated = "the line is cut off",
}

---@param value any
---@param fits fun(item: any): any
---@return boolean
local function is_list_of(value, fits)
  return json.is_array(value) and #tables.collect(value, fits) == #value
end

---@param value any
---@return boolean
local function is_string(value)
  return type(value) == "string"
end

--- Decodes an image in place.
---@param image any
---@return boolean?
local function is_image(image)
  if type(image) == "table" and is_string(image.media_type) and is_string(image.data) then
    image.kind = image.media_type:match("^image/(.*)")
    image.bytes = tables.index_of(IMAGE_KINDS, image.kind) and encoding.from_base64(image.data)
    return image.bytes and image.bytes ~= ""
  end
end

--- For each type of command: its other fields, and what is wrong with one.
---@type table<string, { fields: string[], problem: fun(command: table): string? }>
local COMMANDS = {
  prompt = {
    fields = { "text", "images" },
    problem = function(command)
      if not (is_string(command.text) and command.text:find("%S")) then
        return "text must say what to do"
      elseif command.images ~= nil and not is_list_of(command.images, is_image) then
        return "images must list objects with base64 data and a media_type of image/png, "
          .. "image/jpeg, image/gif or image/webp"
      end
    end,
  },
  interrupt = { fields = {}, problem = function() end },
  permission = {
    fields = { "reply", "message" },
    problem = function(command)
      if not tables.index_of(REPLIES, command.reply) then
        return "reply must be once, run, always or reject"
      elseif command.message ~= nil and not is_string(command.message) then
        return "message must be a string"
      end
    end,
  },
  answer = {
    fields = { "answers" },
    problem = function(command)
      local function is_answer(answer)
        return is_list_of(answer, is_string)
      end
      if command.answers ~= nil and not is_list_of(command.answers, is_answer) then
        return "answers must hold a list of strings for each question"
      end
    end,
  },
}

---@param command table
---@return string?
local function problem_of(command)
  local spec = COMMANDS[command.type]
  if not spec then
    return "type must be one of " .. table.concat(tables.sorted_keys(COMMANDS), ", ")
  elseif command.id ~= nil and not is_string(command.id) then
    return "id must be a string"
  end
  for _, name in ipairs(tables.sorted_keys(command)) do
    if name ~= "type" and name ~= "id" and not tables.index_of(spec.fields, name) then
      return ("%s takes no field %s"):format(command.type, name)
    end
  end
  return spec.problem(command)
end

--- Gives each line to `take` until the stream ends: a command, and what is wrong with it.
---@param from agentrun.Stream
---@param take fun(command: table, line: integer, problem?: string)
function input.each_command(from, take)
  from:each_record(function(command, line, code)
    take(command or {}, line, SKIPPED[code] or problem_of(command or {}))
  end)
end

return input
