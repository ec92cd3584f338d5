-- What the agent is asked to do: the prompt, its images, and the project's instructions.

local async = require("agentrun.base.async")
local console = require("agentrun.base.console")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local fd = require("agentrun.core.fd")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local layer = require("agentrun.config.layer")
local path = require("agentrun.base.path")
local sources = require("agentrun.config.sources")
local stream = require("agentrun.base.stream")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local task = {}

local MAX_PROMPT_BYTES = 32 << 20
local MAX_IMAGE_BYTES = 20 << 20

local IMAGE_SIGNATURES = {
  png = "^\137PNG\r\n\26\n",
  jpeg = "^\255\216\255[^\247]",
  gif = "^GIF8[79]a",
  webp = "^RIFF....WEBP",
}

---@param stop agentrun.Stop
---@return string
local function read_stdin(stop)
  if fd.is_terminal(console.STDIN) then
    failure.raise("usage", "there is no prompt; pass --prompt or --prompt-file, or pipe one in")
  end
  local input <close> = stream.borrow(console.STDIN)
  local reading = async.spawn(function()
    local chunks, size = {}, 0
    for chunk in input:chunks() do
      chunks[#chunks + 1], size = chunk, size + #chunk
      if size > MAX_PROMPT_BYTES then
        return nil
      end
    end
    return table.concat(chunks)
  end)
  async.first(reading, stop.halted)
  stop:check()
  return failure.unless(
    "usage",
    reading:await(),
    "the prompt is over 32 MiB; put it in a file for the agent to read"
  )
end

--- Of the two ways to give a prompt, the later layer's counts.
---@param config agentrun.Configuration
---@param stop agentrun.Stop
---@return string
function task.prompt(config, stop)
  local source = table.remove(tables.collect(config.layers, function(source)
    return (source.values.prompt or source.values.prompt_file) and source
  end))
  local bytes = source and source.values.prompt
  if bytes and source.values.prompt_file then
    layer.reject(source, "prompt_file", "a prompt is given too; use one of them")
  elseif source and not bytes then
    local content, message = files.read(source.values.prompt_file, MAX_PROMPT_BYTES)
    bytes = content or layer.reject(source, "prompt_file", "cannot read %s", message)
  end

  local text, problem = encoding.decode(bytes or read_stdin(stop))
  if not text then
    failure.raise("usage", "the prompt: %s", problem)
  elseif not text:find("%S") then
    failure.raise("usage", "the prompt is empty; say what to do with --prompt")
  end
  return assert(text)
end

--- "png", "jpeg", "gif" or "webp".
---@param bytes string
---@return string?
function task.image_kind(bytes)
  local is_animated_png = bytes:sub(1, bytes:find("IDAT", 1, true) or 0):find("acTL", 1, true)
  for kind, signature in pairs(IMAGE_SIGNATURES) do
    if bytes:find(signature) and not (kind == "png" and is_animated_png) then
      return kind
    end
  end
end

---@param config agentrun.Configuration
---@return { name: string, media_type: string, bytes: string }[]
function task.images(config)
  local number = 0
  return tables.collect(config.settings.entries.image, function(entry)
    local status, message = fs.stat(entry.value)
    local bytes
    if status and status.type == "file" then
      bytes, message = files.read(entry.value, MAX_IMAGE_BYTES)
    end
    local kind = bytes and task.image_kind(bytes)
    if not kind then
      local not_image = entry.value .. " is not a still PNG, a JPEG, a GIF or a WebP image"
      layer.reject(entry.layer, "image", "%s", message or not_image)
    end
    number = number + 1
    return {
      name = ("image-%d.%s"):format(number, kind),
      media_type = "image/" .. kind,
      bytes = bytes,
    }
  end)
end

---@param config agentrun.Configuration
---@param adapter agentrun.Adapter
---@param guarded agentrun.GuardedWorkdir
---@return boolean
function task.has_project_settings(config, adapter, guarded)
  local name = adapter.project_settings
  return name ~= nil and fs.lstat(path.join(guarded:translate(config.workdir), name)) ~= nil
end

--- They are read here, not by the runtime, so that they can come from another revision. One that
--- the sandbox would hide stays hidden.
---@param config agentrun.Configuration
---@param adapter agentrun.Adapter
---@param guarded agentrun.GuardedWorkdir
---@param more { path: string, text: string }[] those from the runtime's own folder
---@return agentrun.Instructions[]
function task.instructions(config, adapter, guarded, more)
  local names = tables.collect(adapter.instruction_files or {}, function(name)
    return not name:find("^/") and not name:find("..", 1, true) and name
  end)
  local found = sources.along(config.tree, config.workdir, names)
  local texts = tables.set(tables.collect(found, function(file)
    return file.text
  end))
  for _, file in ipairs(more) do
    found[#found + 1] = not texts[file.text] and file or nil -- One is often a link to the other.
  end
  return tables.collect(found, function(file)
    local name = guarded:translate(file.path)
    return not tables.find(guarded.plan.denied, function(denied)
      return path.within(files.resolve(name), files.resolve(denied))
    end) and {
      path = guarded.layout:as_shown(name),
      text = encoding.decode(file.text) or file.text,
      from_revision = config.values.config_ref ~= nil,
    }
  end)
end

---@return string
function task.new_session_id()
  local hex = system.random_hex(16)
  return ("%s-%s-4%s-a%s-%s"):format(
    hex:sub(1, 8),
    hex:sub(9, 12),
    hex:sub(14, 16),
    hex:sub(18, 20),
    hex:sub(21)
  )
end

return task
