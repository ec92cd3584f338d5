--- The text files that a run has edited, as they were before it. A three-way merge needs them, and
--- git has only those that were committed. They lie end to end in one file of the run's record.
local files = require("agentrun.base.files")
local paths = require("agentrun.base.path")

local bases = {}

local NAME, ENTRY = "bases", "<zs4"

--- A file that finds no room is merged as one of an older record is.
local MAX_FILE_BYTES, MAX_BYTES = 4 << 20, 32 << 20

---@param run_folder string
---@param changed patch.File[]
---@param snapshot project.Snapshot
---@param redactor agentrun.Redactor a file that holds one of its secrets is left out
---@return true?, string?
function bases.save(run_folder, changed, snapshot, redactor)
  local function holds_secret(text)
    return redactor:text(text) ~= text
  end
  local entries, bytes = {}, 0
  for _, file in ipairs(changed) do
    local content = file.after and file.before and snapshot:content_of(file.before)
    if content and content.size <= math.min(MAX_FILE_BYTES, MAX_BYTES - bytes) then
      local text = snapshot.reader:read(content)
      if not (text:find("\0", 1, true) or holds_secret(file.name) or holds_secret(text)) then
        entries[#entries + 1], bytes = ENTRY:pack(file.name, text), bytes + #text
      end
    end
  end
  if not entries[1] then
    return true
  end
  return files.write_atomic(paths.join(run_folder, NAME), table.concat(entries))
end

--- Each is checked against the patch before it is used, so a damaged one is only a missing one.
---@param run_folder string
---@return table<string, string> by name
function bases.read(run_folder)
  local packed = files.read(paths.join(run_folder, NAME), 2 * MAX_BYTES) or ""
  local by_name, position = {}, 1
  while position <= #packed do
    local is_whole, name, text, following = pcall(string.unpack, ENTRY, packed, position)
    if not is_whole then
      break
    end
    by_name[name], position = text, following
  end
  return by_name
end

return bases
