-- A batch: the tasks of one file, checked and ready to start here or on a cluster.

local async = require("agentrun.base.async")
local host = require("agentrun.base.host")
local plans = require("agentrun.batch.plan")
local results = require("agentrun.batch.result")
local shards = require("agentrun.batch.shard")
local signals = require("agentrun.base.signals")
local stores = require("agentrun.batch.store")

local batch = {}

---@class batch.Batch: batch.Work
---@field stopped_twice async.Future gives the second signal
---@field private signals? any
local Batch = {}
Batch.__index = Batch

--- Until this is called, a signal just ends the process.
---@param listener? fun(signal: integer)
function Batch:catch_signals(listener)
  self.signals = signals.on_stop(function(signal)
    if self.stopped.done then
      self.stopped_twice:resolve(signal)
    end
    self.stopped:resolve(signal)
    if listener then
      listener(signal)
    end
  end)
end

--- Raises all that is wrong with the tasks or with the folder for their results.
---@param request agentrun.Request
---@param settings batch.Settings
---@return batch.Batch
function batch.prepare(request, settings)
  local shard = settings.engine and shards.WHOLE or shards.choose(request.shard, host.env)
  local store = stores.at(settings.out)
  store:expect_ours()
  local plan = plans.read(request, settings, function(task)
    return settings.engine ~= "kubernetes"
      and shards.of(task.number, shard.count) == shard.number
      and not results.is_done(store:result(task), settings)
  end)
  local self = { settings = settings, shard = shard, store = store, plan = plan }
  self.stopped, self.stopped_twice = async.future(), async.future()
  return (setmetatable(self, Batch))
end

return batch
