-- Files and folders for specs. Every failure raises, except reading a file that is not there.
local cleanup = require("support.cleanup")
local lfs = require("lfs")
local shell = require("support.shell")

local fs = {}

--- The checkout, as an absolute path.
fs.root =
  shell.run("sh", "-c", 'cd "$(dirname "$0")/../.." && pwd -P', debug.getinfo(1, "S").source:sub(2))

--- True for a dangling link too.
function fs.exists(path)
  return lfs.symlinkattributes(path, "mode") ~= nil
end

--- The file's content, or nil and a message.
function fs.read(path)
  local file <close>, message = io.open(path, "rb")
  if not file then
    return nil, message
  end
  return file:read("a")
end

--- Makes a folder and its parents.
function fs.mkdir(path)
  if path ~= "" and not lfs.attributes(path, "mode") then
    fs.mkdir(path:match("^(.*)/") or "")
    assert(lfs.mkdir(path))
  end
  return path
end

--- Writes a file, making its folders. One that starts with "#!" becomes executable.
function fs.write(path, content)
  fs.mkdir(path:match("^(.*)/") or "")
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  assert(file:close())
  if content:sub(1, 2) == "#!" then
    shell.run("chmod", "+x", path)
  end
  return path
end

--- Writes `files`, a table of contents by relative path, under `folder`.
function fs.populate(folder, files)
  for path, content in pairs(files or {}) do
    fs.write(folder .. "/" .. path, content)
  end
  return folder
end

--- The sorted names in a folder.
function fs.list(folder)
  local names = {}
  for name in lfs.dir(folder) do
    if name ~= "." and name ~= ".." then
      table.insert(names, name)
    end
  end
  table.sort(names)
  return names
end

local scratch
local folder_count = 0

-- The runs of a server that a test has killed may still be saving their sessions here.
local REMOVE = [[
for _ in $(seq 50); do chmod -R u+rwX "$0"; rm -rf "$0" && exit; sleep 0.1; done
exit 1
]]

local function make_scratch()
  local made = shell.run("mktemp", "-d", (os.getenv("TMPDIR") or "/tmp") .. "/spec.XXXXXX")
  -- Open to all, because some specs run agentrun as another user.
  scratch = shell.run("sh", "-c", 'chmod 755 "$0" && cd "$0" && pwd -P', made)
  cleanup.after_file(function()
    shell.run("sh", "-c", REMOVE, scratch)
    scratch = nil
  end)
end

--- A new folder that holds `files` and lasts until the spec file ends. Its path has no links.
function fs.temp_dir(files)
  if not scratch then
    make_scratch()
  end
  folder_count = folder_count + 1
  return fs.populate(fs.mkdir(scratch .. "/" .. folder_count), files)
end

--- A new file in a folder of its own.
function fs.temp_file(content, name)
  return fs.write(fs.temp_dir() .. "/" .. (name or "file"), content)
end

return fs
