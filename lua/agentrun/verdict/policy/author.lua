--- Who made a run's changes, as the subject of a sentence. No agent runs under `agentrun judge`.
---@param run agentrun.Run
---@return string
return function(run)
  return run.runtime == "judge" and "the author" or "the agent"
end
