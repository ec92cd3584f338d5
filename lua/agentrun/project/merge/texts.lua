--- Has git patch and merge texts. It sees only numbered files in a folder of ours, so no name,
--- link, attribute or merge driver of the project's has a say.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local tables = require("agentrun.base.tables")

local need = failure.need

local texts = {}

local MAX_BYTES = 1 << 30
local SHA256_DIGITS = 64

--- What git says of a patch or a merge that does not fit, rather than of the machine.
local MISFITS = { "gave no reason", "does not apply", "corrupt", "patch fragment", "binary" }

---@class merge.Texts
---@field folder string
---@field tools git.Tools
---@field repository? agentrun.Repository
---@field package blanks table<core.HashName, string>
local Texts = {}
Texts.__index = Texts

---@package
---@param name string|integer
---@param text string
function Texts:write(name, text)
  need(files.fill(need(io.open(self.folder .. "/" .. name, "wb")), text))
end

---@package
---@param name string|integer
---@return string
function Texts:take(name)
  local path = self.folder .. "/" .. name
  local text = need(files.read(path, MAX_BYTES))
  os.remove(path)
  return text
end

---@package
---@param hash core.HashName
---@param arguments git.Command
---@return git.Command
function Texts:command(hash, arguments)
  self.blanks[hash] = self.blanks[hash] or git.make_blank(self.folder .. "/" .. hash, hash)
  local place = { "-C", self.folder, "--work-tree=." }
  return git.command(self.blanks[hash], tables.concat(place, arguments))
end

---@package
---@param command git.Command
---@return boolean
function Texts:fits(command)
  local output, message = self.tools:try(command)
  need(output or tables.find(MISFITS, function(words)
    return assert(message):find(words, 1, true)
  end), message)
  return output ~= nil
end

---@param number integer
---@param edit merge.Edit
---@return string
local function section_for(number, edit)
  local new_id = assert(assert(edit.new).id)
  local old_id = edit.is_fresh and ("0"):rep(#new_id) or assert(edit.old).id
  local lines = { ("diff --git a/%d b/%d\n"):format(number, number) }
  lines[#lines + 1] = edit.is_fresh and "new file mode 100644\n" or nil
  lines[#lines + 1] = ("index %s..%s\n"):format(old_id, new_id)
  if edit.hunks:find("^@@") then
    local old_name = edit.is_fresh and "/dev/null" or "a/" .. number
    lines[#lines + 1] = ("--- %s\n+++ b/%d\n"):format(old_name, number)
  end
  return table.concat(lines) .. edit.hunks
end

--- Each text with its edit made, or nil if one does not fit.
---@param jobs { edit: merge.Edit, text: string? }[]
---@param is_reversed? boolean
---@return string[]?
function Texts:patch(jobs, is_reversed)
  local sections, hash = {}, "sha1"
  for number, job in ipairs(jobs) do
    os.remove(self.folder .. "/" .. number)
    if not job.edit.is_fresh then
      self:write(number, assert(job.text))
    end
    sections[number] = section_for(number, job.edit)
    hash = #assert(job.edit.new).id == SHA256_DIGITS and "sha256" or hash
  end
  self:write("patch", table.concat(sections))
  local arguments = { "apply", "--whitespace=nowarn", "patch", is_reversed and "--reverse" or nil }
  if jobs[1] and not self:fits(self:command(hash, arguments)) then
    return nil
  end
  local patched = {}
  for number = 1, #jobs do
    patched[number] = self:take(number)
  end
  return patched
end

--- Where both sides have changed the same lines, the text has conflict markers.
---@param ours string
---@param base string
---@param theirs string
---@return string merged
---@return boolean is_clean
function Texts:merge(ours, base, theirs)
  self:write("yours", ours)
  self:write("base", base)
  self:write("agent", theirs)
  local is_clean = self:fits(self:command("sha1", { "merge-file", "yours", "base", "agent" }))
  return self:take("yours"), is_clean
end

--- The permissions that the umask leaves a new file.
---@return integer
function Texts:new_permissions()
  self:write("new", "")
  return need(fs.stat(self.folder .. "/new")).mode & files.ORDINARY_FILE
end

--- A blob of the project's repository.
---@param id string
---@return string?
function Texts:blob(id)
  if not self.repository then
    return nil
  end
  local command = self:command(indexes.hash_of(self.repository), { "cat-file", "blob", id })
  command.env = { GIT_OBJECT_DIRECTORY = self.repository.common_dir .. "/objects" }
  command.stdout_path = self.folder .. "/blob"
  return self.tools:try(command) and self:take("blob") or nil
end

function Texts:__close()
  self.tools:close()
end

---@param folder string an empty one of ours
---@param open_box git.OpenBox
---@param repository? agentrun.Repository
---@return merge.Texts
function texts.open(folder, open_box, repository)
  local tools = git.tools(open_box, { write = { folder } })
  return setmetatable(
    { folder = folder, tools = tools, repository = repository, blanks = {} },
    Texts
  )
end

return texts
