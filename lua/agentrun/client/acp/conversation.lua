-- A conversation of `agentrun acp`: shows its runs' events to the client, and saves what was shown.
-- What agentrun says about a run goes to standard error, which the client keeps as the agent's log.

local asking = require("agentrun.client.acp.asking")
local console = require("agentrun.base.console")
local drivers = require("agentrun.client.conversation")
local encoding = require("agentrun.base.text.encoding")
local log = require("agentrun.client.log")
local methods = require("agentrun.client.acp.methods")
local tables = require("agentrun.base.tables")
local translate = require("agentrun.client.acp.translate")

local conversation = {}

local TITLE_BYTES = 200

---@class acp.SavedConversation: acp.Conversation, client.Owner
---@field record acp.Record
---@field launch client.Launch
---@field private connection acp.Stdio
---@field private prompt_count integer
---@field private has_failed_to_save? boolean
local Conversation = {}
Conversation.__index = Conversation

---@param connection acp.Stdio
---@param record acp.Record
---@return acp.SavedConversation
function conversation.new(connection, record)
  local self = { id = record.id, connection = connection, record = record, prompt_count = 0 }
  self.driver = drivers.drive(self, record.folder)
  return setmetatable(self, Conversation)
end

---@param update table
function Conversation:show(update)
  methods.show(self.connection, self, update)
  console.wait_for_room(self.connection.is_gone)
end

--- A conversation that cannot be saved still works, so the user hears of it once.
---@private
---@param saved true?
---@param message? string
function Conversation:check_saved(saved, message)
  if not saved and not self.has_failed_to_save then
    self.has_failed_to_save = true
    self:show(translate.warning("this session is not being saved", message))
  end
end

---@param said { text: string, images: table[] }
---@return client.Prompt
function Conversation:prompt(said)
  self.prompt_count = self.prompt_count + 1
  return self.driver:prompt(tables.merge(said, { id = "prompt-" .. self.prompt_count }))
end

---@return client.Launch
function Conversation:prepare()
  if self.record.index.title and not self.driver:transcript(self.launch.runtime) then
    self:show(translate.warning("the agent could not keep this session, and begins afresh"))
  end
  return self.launch
end

--- The event's text has its secrets masked, which the client's own has not.
---@private
---@param text string
function Conversation:save_prompt(text)
  local record, line = self.record, text:match("%S[^\r\n]*") or ""
  record.index.title = record.index.title or encoding.head(line, TITLE_BYTES)
  self:check_saved(record:append(translate.chunk("user_message_chunk", text)))
  self:check_saved(record:save())
end

---@param batch agentrun.Event[]
function Conversation:take(batch)
  for _, event in ipairs(batch) do
    local update = translate.update(event)
    if update then
      self:check_saved(self.record:append(update))
      self:show(update)
    elseif asking[event.type] then
      methods.ask(self.connection, self, event, function(fields)
        self.driver:reply(event, fields)
      end)
    elseif event.type == "prompt" then
      self:save_prompt(event.text)
    end
    if event.type == "check" then
      log("%s %s: %s", event.kind, event.passed and "passed" or "failed", event.name)
    elseif event.type == "tests" then
      log("%s", event.summary)
    elseif event.type == "start" then
      for _, note in ipairs(event.notes) do
        log("%s", note)
      end
    end
  end
end

---@param verdict client.Verdict
function Conversation.run_ended(_, verdict)
  local detail = verdict.detail ~= "" and ": " .. verdict.detail or ""
  log("the run has ended: %s%s", verdict.status, detail)
end

return conversation
