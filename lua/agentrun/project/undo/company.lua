--- What a run's undo record says of the runs that worked in its workdir at the same time.
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local paths = require("agentrun.base.path")
local records = require("agentrun.project.undo.record")

local company = {}

local BESIDE, JOINED, REPAIRED = "beside", "joined", "repaired"

---@param run_folder string
---@param name string
---@return string
local function file_in(run_folder, name)
  return paths.join(records.folder(run_folder), name)
end

---@param name string
---@param line string
---@return true?, string?
local function append(name, line)
  local file, message = io.open(name, "ab")
  if not file then
    return nil, message
  end
  return files.fill(file, line .. "\n")
end

--- Other runs call it too.
---@param run_folder string
---@param who string
---@return true?, string?
function company.note_beside(run_folder, who)
  return append(file_in(run_folder, BESIDE), who)
end

---@param run_folder string
---@return string? who all of them, in words
function company.beside(run_folder)
  local text = files.read(file_in(run_folder, BESIDE))
  return text and (text:gsub("\n$", ""):gsub("\n", " and "))
end

--- Notes that a run's snapshot holds what another run had done by then.
---@param run_folder string
---@param other_folder string
---@return true?, string?
function company.note_joined(run_folder, other_folder)
  return append(file_in(run_folder, JOINED), paths.base(other_folder))
end

---@param run_folder string
---@return true?, string?
function company.note_repair(run_folder)
  return files.write_atomic(file_in(run_folder, REPAIRED), "")
end

--- A run whose agent may have planted something in this one's snapshot.
---@param run_folder string
---@return string? id
function company.planter(run_folder)
  for id in (files.read(file_in(run_folder, JOINED)) or ""):gmatch("[^\n]+") do
    if fs.lstat(file_in(paths.join(assert(paths.parent(run_folder)), id), REPAIRED)) then
      return id
    end
  end
end

return company
