-- What a run asks of a container back end.

local backends = require("agentrun.sandbox.backends")
local layer = require("agentrun.config.layer")
local lazy_require = require("agentrun.base.lazy_require")
local programs = require("agentrun.sandbox.programs")
local tables = require("agentrun.base.tables")
local trusted_path = require("agentrun.project.trusted_path")

local templates = lazy_require("agentrun.sandbox.container.templates")

local container = {}

---@param settings agentrun.Settings
---@param key string
---@param format string
---@param ... any
local function reject(settings, key, format, ...)
  layer.reject(settings:origin(key), key, format, ...)
end

--- The value of an option, unless it is a file's and the command line has chosen another way.
---@param settings agentrun.Settings
---@param key "container_image"|"template"
---@param rival string
---@return string?
local function unless_overruled(settings, key, rival)
  local origin, backend = settings:origin(key), settings.values.backend
  local wants_none = settings:origin("backend").is_command_line
    and backend ~= "auto"
    and not backends.can(backend).run_image
  local can_yield = not origin.is_command_line and origin.rank < layer.RANK.rules
  local yields = can_yield and (wants_none or settings:origin(rival).is_command_line)
  return not yields and settings.values[key] or nil
end

--- The template's engine is the one that has its image.
---@param settings agentrun.Settings
---@return string backend, string image
local function from_template(settings)
  local values = settings.values
  local template, message = templates.read(values.template)
  if not template then
    reject(settings, "template", "%s", message)
  end
  ---@cast template -?
  if values.backend ~= "auto" and values.backend ~= template.backend then
    local mismatch = "%s was made with %s; use --backend %s"
    reject(settings, "template", mismatch, template.name, template.backend, template.backend)
  end
  return template.backend, template.image
end

---@param settings agentrun.Settings
---@return string
local function first_installed(settings)
  local folders = trusted_path()
  local found = tables.find({ "podman", "docker" }, function(name)
    return programs.find(name, folders)
  end)
  if not found then
    reject(settings, "container_image", "neither podman nor docker is in PATH; install one")
  end
  return assert(found)
end

---@param settings agentrun.Settings
---@return container.Settings?
local function work_out(settings)
  local values = settings.values
  local backend, image = values.backend, unless_overruled(settings, "container_image", "template")
  local template = unless_overruled(settings, "template", "container_image")
  if values.sandbox == "off" then
    return nil
  elseif template and image then
    reject(settings, "template", "it names an image, as --container-image does; give only one")
  elseif template then
    backend, image = from_template(settings)
  elseif image and backend == "auto" then
    backend = first_installed(settings)
  end

  if not backends.can(backend).run_image then
    if image then
      reject(settings, "container_image", "%s takes no image; use --backend podman", backend)
    end
    return nil
  end
  local images = assert(backends.get(backend).images)
  if not (image or images.has_default) then
    reject(settings, "backend", "%s needs an image; give --container-image or --template", backend)
  elseif image and image:find("^%-") then
    reject(settings, "container_image", "%s is not the name of an image", image)
  end
  local asked = {
    backend = backend,
    image = image,
    template = template,
    pull = values.pull,
    memory = values.memory,
    pids = values.pids,
    cpus = values.cpus,
    path = values.path,
  }
  if images.unfit_setting then
    local key, problem = images.unfit_setting(asked)
    if key then
      reject(settings, key, "%s", problem)
    end
  end
  return asked
end

--- Nil if no container is asked for. Options that do not fit together are rejected, but only when
--- a command wants a sandbox. The settings keep the answer until they are changed.
---@param settings agentrun.Settings
---@return container.Settings?
function container.of(settings)
  if settings.container == nil then
    settings.container = work_out(settings) or false
  end
  return settings.container or nil
end

return container
