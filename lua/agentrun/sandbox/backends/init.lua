-- The back ends. Each is a module beside this one, which says what it can do and opens a box.

local tables = require("agentrun.base.tables")

local backends = {}

--- What a back end is asked for, beside the plan.
---@class sandbox.Options
---@field backend? string "auto" by default
---@field folder? string holds the sandbox's private places; without it, there are none
---@field stand_in? fun(): agentrun.StandIn? asked by a back end that can mount
---@field host_ports? integer[] for a back end that shares the host's loopback
---@field journal? string where a box that `keeps_journal` lists the reflogs that it extends
---@field container? container.Settings it decides the back end, and no other takes its place
---@field network? integer[] the descriptors of a workspace's, for bubblewrap to start in
---@field halted? async.Future ends the wait for an engine

--- What holds for all of a back end's boxes. A box's `isolation` tells what holds for its plan.
---@class sandbox.Abilities
---@field confine? boolean
---@field mount? boolean so it can hide one file, or keep it read-only, in a folder that it shows
---@field overlay? boolean it mounts the plan's overlays, where sandbox/overlay finds no obstacle
---@field show_mounts? boolean the host's /proc lists them, under its launcher's child
---@field share_network? boolean one of its boxes can start in another's network
---@field relay? boolean its commands run on another kernel, and all traffic takes our relay
---@field run_image? boolean an engine makes it from an image, and sets its limits

---@class agentrun.Backend
---@field can sandbox.Abilities
---@field open fun(plan: agentrun.Plan, options: sandbox.Options): agentrun.Box?, string?
---@field images? container.Images if it runs one

--- Those that a user can ask for.
backends.NAMES = { "bubblewrap", "landlock", "seatbelt", "podman", "docker", "sbx" }

local AUTOMATIC = { linux = { "bubblewrap", "landlock" }, macos = { "seatbelt" } }

---@param name string one of NAMES, or "none"
---@return agentrun.Backend
function backends.get(name)
  return (require("agentrun.sandbox.backends." .. name))
end

--- The names that `auto` tries, the strongest first.
---@param platform string
---@return string[]
function backends.automatic(platform)
  return AUTOMATIC[platform] or {}
end

--- A name that is no back end's, such as "auto", can do nothing.
---@param name any
---@return sandbox.Abilities
function backends.can(name)
  return tables.index_of(backends.NAMES, name) and backends.get(name).can or {}
end

return backends
