-- Usage: embed.lua OUTPUT.c FILE...
-- Writes the table behind src/script/embedded.h. A script becomes bytecode, in which
-- errors keep their lines; any other file becomes a module that returns its bytes, and keeps its
-- extension: lua/agentrun/report/formats/html/page.css is "agentrun.report.formats.html.page.css".
-- "agentrun.adapters" is made here: the names of the folders in adapters/.

local dump = dofile((arg[0]:gsub("embed%.lua$", "bytecode.lua")))
local runtimes_in = dofile((arg[0]:gsub("embed%.lua$", "runtimes.lua")))

local DEFINITIONS = "lua/types/agentrun.lua"

---@param path string
---@return string
local function module_name(path)
  if path == DEFINITIONS then
    return "agentrun.definitions"
  end
  local stem = path:gsub("%.lua$", ""):gsub("/init$", "")
  if stem:find("^/") then
    return stem:match("[^/]+$")
  end
  return (
    (stem:match("^lua/api/(.*)") or stem:match("^lua/(.*)") or "agentrun/" .. stem):gsub("/", ".")
  )
end

---@param path string
---@return string
local function bytecode(path)
  local file <close> = assert(io.open(path, "rb"))
  local source = file:read("a")
  if path == DEFINITIONS or not path:find("%.lua$") then
    source = ("return %q"):format(source)
  end
  return dump(assert(load(source, "@" .. (path:match("^/.*/(.*)") or path), "t")))
end

---@param bytes string
---@return string
local function c_string(bytes)
  local escaped = bytes:gsub("[^%w_ .]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

local modules, paths, codes, size = {}, {}, {}, 0

---@param name string
---@param code string
---@param path string
local function add(name, code, path)
  if paths[name] then
    error(("%s and %s would both be the module %s; rename one"):format(paths[name], path, name), 0)
  end
  paths[name] = path
  modules[#modules + 1] = { name = name, length = #code, offset = size }
  codes[#codes + 1], size = c_string(code), size + #code
end

local inputs = { table.unpack(arg, 2) }
for _, path in ipairs(inputs) do
  add(module_name(path), bytecode(path), path)
end
local runtimes = runtimes_in(inputs)
if runtimes[1] then
  local source = ('return { "%s" }'):format(table.concat(runtimes, '", "'))
  add("agentrun.adapters", string.dump(assert(load(source))), "adapters/")
end

table.sort(modules, function(one, other)
  return one.name < other.name
end)
local rows = {}
for index, module in ipairs(modules) do
  rows[index] = ("    {%s, %d, %d},\n"):format(c_string(module.name), module.length, module.offset)
end

local output <close> = assert(io.open(arg[1], "wb"))
assert(
  output:write(
    '#include "script/embedded.h"\n\n',
    "const struct embedded_module embedded_modules[] = {\n",
    table.concat(rows),
    ("};\nconst size_t embedded_module_count = %d;\n\n"):format(#rows),
    ("const char embedded_bytes[] =\n%s;\n"):format(table.concat(codes, "\n"))
  )
)
