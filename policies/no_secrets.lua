local arguments = require("agentrun.policy.arguments")
local author = require("agentrun.policy.author")
local offences = require("agentrun.policy.offences")
local patch = require("agentrun.text.patch")
local secrets = require("agentrun.text.secrets")

---@param text string
---@return string? kind
local function find_secret(text)
  if text:find(secrets.MARK, 1, true) then
    return "one of the run's own"
  end
  return (secrets.find(text))
end

---@param file agentrun.PatchFile
---@param found string[]
local function scan_lines(file, found)
  for _, hunk in ipairs(file.hunks) do
    for _, line in ipairs(hunk.lines) do
      local kind = line.kind == "+" and find_secret(line.text)
      if kind then
        found[#found + 1] = ("%s:%d (%s)"):format(file.path, line.new_number, kind)
      end
    end
  end
end

--- A binary file has no added lines, so all of it counts. Without its NULs, UTF-16 is plain text.
---@param run agentrun.Run
---@param change agentrun.Change
---@param found string[]
local function scan_whole(run, change, found)
  local content = not change.unread and run:read(change.path, { mark_secrets = true })
  local kind = change.unread and "left out of the patch" or "it cannot be read" ---@type string?
  if content then
    kind = find_secret(content) or find_secret((content:gsub("%z", "")))
  end
  if kind then
    found[#found + 1] = ("%s (%s)"):format(change.path, kind)
  end
end

--- A patch names files from the repository's root, which may lie above the workdir.
---@param name string
---@param changes agentrun.Change[]
---@return string
local function in_workdir(name, changes)
  local best, longest = name, 0
  for _, change in ipairs(changes) do
    local rest, ups = change.path:gsub("%f[^/%z]%.%./", "")
    if ups > 0 and rest == name then
      return change.path
    end
    local is_ending = ("/" .. name):sub(-#rest - 1) == "/" .. rest
    if is_ending and (#rest > longest or #rest == longest and ups == 0) then
      best, longest = change.path, #rest
    end
  end
  return best
end

--- Fails a run that added a line with a well-known kind of key, or with a secret that it was given.
--- It names the place, never the key.
---@param except? string|string[] globs of files that may hold keys, such as test fixtures
---@return agentrun.Policy
return function(except, ...)
  arguments.no_more("no_secrets", ...)
  local exempt = except ~= nil and arguments.paths("no_secrets", except)
  return {
    name = "no_secrets",
    check = function(run)
      local found, is_binary = {}, {}
      for _, file in ipairs(#run.changes > 0 and patch.files(run:diff({ partial = true })) or {}) do
        local name = (exempt or file.binary) and in_workdir(file.path, run.changes) or file.path
        is_binary[name] = is_binary[name] or file.binary
        if not (exempt and exempt(name)) then
          scan_lines(file, found)
        end
      end
      for _, change in ipairs(run.changes) do
        local has_no_lines = change.kind ~= "deleted" and (change.unread or is_binary[change.path])
        if has_no_lines and not (exempt and exempt(change.path)) then
          scan_whole(run, change, found)
        end
      end
      return offences(author(run) .. " added secrets", found)
    end,
  }
end
