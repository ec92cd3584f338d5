-- Deny rules as words of --disallowedTools, which no change to a file can take back.

local PATH_TOOLS = { Read = true, Edit = true, Write = true, NotebookEdit = true, Glob = true }

---@param denial agentrun.Denial
---@return string
return function(denial)
  local tool, pattern = denial.rule:match("^(.-)%((.*)%)$")
  if not tool then
    return denial.rule
  elseif PATH_TOOLS[tool] and pattern:find("^/[^/]") then
    -- One slash starts from the file's project, and two from the root.
    pattern = "/" .. denial.folder:gsub("[][*?\\]", "?") .. pattern
  end
  if pattern:find(")", 1, true) then
    -- The option's reader would end the rule there. A wildcard forbids no less.
    pattern = pattern:gsub(":%*$", "*"):gsub("\\?[()]", "*"):gsub("%*+$", "*")
  end
  return ("%s(%s)"):format(tool, pattern)
end
