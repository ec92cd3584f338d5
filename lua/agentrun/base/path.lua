-- Paths as text. Nothing here looks at the disk.

local path = {}

--- Makes a path absolute, without ".", ".." or a final slash.
---@param name string
---@param base? string what a relative name starts from
---@return string
function path.absolute(name, base)
  local parts = {}
  for part in (name:find("^/") and name or base .. "/" .. name):gmatch("[^/]+") do
    if part == ".." then
      table.remove(parts)
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return "/" .. table.concat(parts, "/")
end

---@param folder string
---@param name string
---@return string
function path.join(folder, name)
  return (folder == "/" and "" or folder) .. "/" .. name
end

--- The folders on the way to a relative path, the outermost first.
---@param name string
---@return string[]
function path.folders_of(name)
  local folders = {}
  for stop in name:gmatch("()/") do
    table.insert(folders, name:sub(1, stop - 1))
  end
  return folders
end

--- Whether a set has a relative path, or one of its folders.
---@param name string
---@param set table<string, true>
---@return boolean
function path.is_listed(name, set)
  for _, outer in ipairs(path.folders_of(name .. "/")) do
    if set[outer] then
      return true
    end
  end
  return false
end

--- Nil for the root.
---@param name string
---@return string?
function path.parent(name)
  if name ~= "/" then
    return name:match("^(.+)/[^/]*$") or "/"
  end
end

---@param name string
---@return string
function path.base(name)
  return name:match("^.*/(.*)") or name
end

--- The rest of `name` after `folder`: "." for the folder itself, nil for a path outside it.
---@param name string
---@param folder string
---@return string?
function path.relative(name, folder)
  if name == folder then
    return "."
  end
  local prefix = path.join(folder, "")
  return name:sub(1, #prefix) == prefix and name:sub(#prefix + 1) or nil
end

--- The way from a folder to any path, with ".." where it must go up.
---@param name string
---@param folder string
---@return string
function path.route(name, folder)
  return path.relative(name, folder) or ("../" .. path.route(name, assert(path.parent(folder))))
end

--- Whether `name` is `folder` or lies under it.
---@param name string
---@param folder string
---@return boolean
function path.within(name, folder)
  return path.relative(name, folder) ~= nil
end

--- The folders from `top` down to `folder`, both included.
---@param top string
---@param folder string
---@return string[]
function path.descent(top, folder)
  local folders = { top }
  for part in (folder ~= top and path.relative(folder, top) or ""):gmatch("[^/]+") do
    folders[#folders + 1] = path.join(folders[#folders], part)
  end
  return folders
end

return path
