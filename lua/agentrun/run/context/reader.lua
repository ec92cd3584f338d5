-- Reads a set-up's files through the links that dotfile managers make, but never reaches a login.

local encoding = require("agentrun.base.text.encoding")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local key_shapes = require("agentrun.base.text.key_shapes")
local path = require("agentrun.base.path")
local private = require("agentrun.sandbox.private")
local private_paths = require("agentrun.config.private_paths")
local tables = require("agentrun.base.tables")

local reader = {}

local MAX_TEXT_BYTES = 1 << 20
local MAX_FOLDER_BYTES, MAX_FOLDER_FILES = 64 << 20, 5000
local MAX_LINKS = 40

local NOT_COPIED = tables.set({ ".git", ".DS_Store", "__pycache__" })

---@class context.File
---@field name string what follows the path that was listed: nothing, or a slash and more
---@field source string its real path
---@field mode integer

---@class context.Reader
---@field left string[] what was left behind, each with the reason
---@field package project string its root
---@field package logins string[]
---@field package hidden string[] those too
local Reader = {}
Reader.__index = Reader

---@param name string
---@param reason string
---@return nil
function Reader:leave(name, reason)
  local in_home = host.home and path.relative(name, host.home)
  table.insert(self.left, ("%s (%s)"):format(in_home and "~/" .. in_home or name, reason))
end

--- Whether the way to a path enters the project, where an agent may have made the links.
---@param name string
---@param project string
---@return boolean
local function passes_through(name, project)
  local reached, rest, links = "/", name, 0
  while rest:find("[^/]") and links < MAX_LINKS do
    local part, after = rest:match("([^/]+)(.*)")
    local step = path.absolute(part, reached)
    local target = fs.readlink(step)
    if target and path.within(reached, project) then
      return true
    elseif target then
      reached, rest, links = target:find("^/") and "/" or reached, target .. after, links + 1
    else
      reached, rest = step, after
    end
  end
  return false
end

---@param name string
---@return string
local function kind_of(name)
  return (path.base(name):match("%.%w*$") or ""):lower()
end

--- Where a path leads, if that may be read.
---@param name string
---@return string? real
function Reader:admit(name)
  local real = fs.realpath(name)
  if not real then
    return fs.lstat(name) and self:leave(name, "a broken link") or nil
  end
  local function lies_in(folder)
    return path.within(real, folder)
  end
  local function is_held(login)
    return path.within(login, real)
  end
  if tables.find(self.hidden, lies_in) or tables.find(self.logins, is_held) then
    return self:leave(name, "it leads to a login or a hidden file")
  elseif path.base(real):find("^%.env%f[.\0]") then
    return self:leave(name, "it may hold keys")
  elseif real ~= name and not lies_in(self.project) and passes_through(name, self.project) then
    return self:leave(name, "a link leaves the project")
  elseif fs.readlink(name) and files.is_file(real) then
    local is_other_kind = kind_of(name) ~= kind_of(real) and kind_of(real) ~= ""
    if is_other_kind and path.base(real):find("^%.") then
      return self:leave(name, "a link to another kind of file")
    elseif key_shapes:match(files.read(real, MAX_TEXT_BYTES) or "") then
      return self:leave(name, "it leads to a key")
    end
  end
  return real
end

---@param name string
---@return string? text nil if there is no such file, or it is left behind
function Reader:text(name)
  local real = self:admit(name)
  if not (real and files.is_file(real)) then
    return nil
  end
  local bytes, message = files.read(real, MAX_TEXT_BYTES)
  if not bytes then
    return self:leave(name, files.cause(message))
  end
  local text, problem = encoding.decode(bytes)
  return text and (text:gsub("\r\n", "\n")) or self:leave(name, assert(problem))
end

--- Why one file may not import another.
---@param importer string a real path
---@param name string
---@return string? reason
function Reader:refuses_import(importer, name)
  local real = files.resolve(name)
  if path.within(importer, self.project) and not path.within(real, self.project) then
    return "an import leaves the project"
  elseif path.base(real):find("^%.") and kind_of(real) ~= ".md" then
    return "it may hold keys"
  end
end

--- The files at or under a path. A folder that is too large is left behind whole.
---@param top string
---@return context.File[]
function Reader:list(top)
  local found, size, entries, entered = {}, 0, 0, {}
  local function is_too_large()
    return size > MAX_FOLDER_BYTES or entries > MAX_FOLDER_FILES
  end
  local function visit(name)
    entries = entries + 1
    local real = not is_too_large() and self:admit(top .. name)
    local status = real and fs.stat(real)
    if status and status.type == "file" then
      found[#found + 1], size =
        { name = name, source = real, mode = status.mode }, size + status.size
    elseif real and status and status.type == "directory" and not entered[real] then
      entered[real] = true
      for _, child in ipairs(files.names(real)) do
        if not NOT_COPIED[child] then
          visit(name .. "/" .. child)
        end
      end
      entered[real] = nil
    end
  end
  visit("")
  if is_too_large() then
    self:leave(top, "it is over 64 MiB or 5,000 files")
    return {}
  end
  return found
end

---@param project string its root
---@param hidden string[] what may not be read, besides logins
---@return context.Reader
function reader.new(project, hidden)
  local logins = tables.collect(private.secrets(private_paths.built_in()), files.resolve)
  hidden = tables.concat(logins, tables.collect(hidden, files.resolve))
  return setmetatable({ project = project, logins = logins, hidden = hidden, left = {} }, Reader)
end

return reader
