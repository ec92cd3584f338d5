-- Finds conversations by words, in any order, of their description and their prompts.

local async = require("agentrun.base.async")
local describe = require("agentrun.server.conversation.describe")
local json = require("agentrun.core.json")
local logs = require("agentrun.server.store.logs")
local tables = require("agentrun.base.tables")

local PROMPT = '"type":"prompt"'

---@param store server.Store
---@param record server.Record
---@return string
local function text_of(store, record)
  local about = describe(record)
  local texts = { about.sessionId, about.agent, about.directory, about.title }
  local sql = "SELECT lines FROM pages WHERE record = ? AND log = ? AND instr(lines, ?)"
  for _, page in ipairs(store:query(sql, record.key, logs.RUN, PROMPT)) do
    for line in page.lines:gmatch("[^\n]+") do
      local event = line:find(PROMPT, 1, true) and json.decode(line)
      texts[#texts + 1] = event and event.type == "prompt" and event.text or nil
    end
  end
  return table.concat(texts, "\n"):lower()
end

---@param store server.Store
---@param records server.Record[]
---@param words string
---@return server.Record[]
return function(store, records, words)
  return tables.collect(records, function(record)
    async.sleep(0) -- Other clients are served meanwhile.
    local text = text_of(store, record)
    for word in words:lower():gmatch("%S+") do
      if not text:find(word, 1, true) then
        return nil
      end
    end
    return record
  end)
end
