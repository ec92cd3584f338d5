-- All of a server's conversations. Only those in use are in memory.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local json = require("agentrun.core.json")
local lazy_require = require("agentrun.base.lazy_require")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local conversation = lazy_require("agentrun.server.conversation")
local describe = lazy_require("agentrun.server.conversation.describe")
local journals = lazy_require("agentrun.server.conversation.journal")
local search = lazy_require("agentrun.server.conversation.search")

local conversations = { KIND = "session", IMPORT_KIND = "import" }

local MAX_ID_BYTES = 200

---@class server.Conversations
---@field running table<server.Conversation, true> those that have a run, or are starting one
---@field private server server.Server
---@field private loaded table<server.Record|string, server.Conversation> weak
local Conversations = {}
Conversations.__index = Conversations

---@param server server.Server
---@return server.Conversations
function conversations.new(server)
  local fields = { server = server, running = {}, loaded = setmetatable({}, { __mode = "v" }) }
  return setmetatable(fields, Conversations)
end

--- The record holds its conversation, since the store holds a record whose changes are waiting.
---@private
---@param record server.Record
---@return server.Conversation
function Conversations:load(record)
  local loaded = self.loaded[record.name] or conversation.open(self.server, record)
  self.loaded[record.name], loaded.record.owner = loaded, loaded
  return loaded
end

---@param id string
---@return server.Conversation?
function Conversations:find(id)
  local record = not self.loaded[id] and self.server.store:find(conversations.KIND, id)
  return record and self:load(record) or self.loaded[id]
end

---@param id string
---@return server.Conversation
function Conversations:get(id)
  local detail = "there is no such session; GET /v1/sessions lists them"
  return self:find(id) or error(failure.new("session_not_found", detail, { sessionId = id }))
end

--- Refuses an id that is taken or unfit, and a conversation too many.
---@param id string
function Conversations:check_new(id)
  local most = self.server.options.max_sessions
  self.server:check_taking_work()
  if #id > MAX_ID_BYTES or id:find("%c") or not utf8.len(id) then
    failure.raise("invalid_request", "an id is text of at most %d bytes", MAX_ID_BYTES)
  elseif self:find(id) then
    local detail = "a session has this id; choose another, or delete that one"
    error(failure.new("session_already_exists", detail, { sessionId = id }))
  elseif self.server.store:count(conversations.KIND) >= most then
    local refusal = "the server has its %d sessions; delete some, or raise --max-sessions"
    failure.raise("limit_reached", refusal, most)
  end
end

---@param id string
---@param settings server.Settings as `launch.inspect` has passed them
---@return server.Conversation
function Conversations:create(id, settings)
  self:check_new(id)
  local state = journals.first_state(settings, system.wall_ms())
  local created = self:load(self.server.store:create(conversations.KIND, id, state))
  created.journal:begin()
  self.server.store:commit()
  return created
end

---@return integer
function Conversations:count_running()
  local count = 0
  for _ in pairs(self.running) do
    count = count + 1
  end
  return count
end

--- Refuses a prompt that would start a run too many.
---@param prompted server.Conversation
function Conversations:check_room_for(prompted)
  self.server:check_taking_work()
  local most = self.server.options.max_runs
  if not self.running[prompted] and self:count_running() >= most then
    local refusal = "the server has its %d runs; finish an idle session's, or raise --max-runs"
    failure.raise("limit_reached", refusal, most)
  end
end

---@param removed server.Conversation
function Conversations:remove(removed)
  while self.running[removed] do
    removed.driver:halt("the session was deleted"):await()
  end
  if not removed.record.is_removed then
    self.server.store:remove(removed.record)
    self.loaded[removed.id] = nil
  end
end

--- Ends what the last server on this store has left open.
function Conversations:recover()
  for _, record in ipairs(self.server.store:list(conversations.KIND, "is_open")) do
    self:load(record):recover()
  end
end

---@param before_ms integer
function Conversations:remove_unused(before_ms)
  local unused = self.server.store:list(conversations.KIND, "updated_ms < ?", before_ms)
  for _, record in ipairs(unused) do
    local old = self:find(record.name)
    if old and not self.running[old] and old.record.updated_ms < before_ms then
      self:remove(old)
      async.sleep(0)
    end
  end
end

--- Asks something of each conversation that has a run, and waits for all.
---@param ask fun(running: server.Conversation): async.Future
---@return async.Future
function Conversations:ask_all(ask)
  local answers = {}
  for running in pairs(self.running) do
    answers[#answers + 1] = ask(running)
  end
  return async.spawn(function()
    for _, answer in ipairs(answers) do
      answer:await()
    end
  end)
end

---@param words? string only those that have them all
---@return table[]
function Conversations:describe_all(words)
  local store = self.server.store
  local all = store:list(conversations.KIND)
  return json.array(tables.collect(words and search(store, all, words) or all, function(record)
    local loaded = self.loaded[record.name]
    return describe(loaded and loaded.record or record)
  end))
end

return conversations
