---@meta agentrun.core.sandbox
-- Sandboxes and the jobs in them. agentrun.sandbox is the friendly side.

local sandbox = {}

---@class core.Rule
---@field intent "read"|"write"|"protect"|"hide"|"link"
---@field path string a real path
---@field source? string what is shown there instead of the host's own
---@field lower? string what shows through `source`, as in an overlay; only for bubblewrap
---@field work? string how the name of its work folder begins; by default, like `source`

---@class core.Plan
---@field backend string
---@field launcher? string
---@field workdir string
---@field rules core.Rule[] a later one overrides an earlier one
---@field options? string[] words that only this back end understands
---@field network? integer[] what another sandbox's `network` gave; this one starts in there

---@class core.Isolation
---@field writes boolean
---@field reads boolean
---@field network boolean
---@field processes boolean
---@field protected boolean

---@class core.Outcome
---@field exit_code? integer
---@field signal? integer
---@field expired? core.Clock the clock that stopped it

---@alias core.Clock "timeout"|"idle"|"linger"

---@class core.Job
local Job = {}

--- Starts a clock afresh, or without a duration turns it off. When it runs out, the job is stopped.
---@param clock core.Clock
---@param duration_ms? integer
function Job:set_clock(clock, duration_ms) end

--- Whether it has neither ended nor been told to.
---@return boolean
function Job:is_running() end

--- Forwards the signal, allows 5 seconds, then kills the whole tree. SIGKILL does so at once.
---@param signal integer
function Job:stop(signal) end

--- Only sends it, to the command's process group.
---@param signal integer
function Job:signal(signal) end

function Job:close() end

---@class core.Spawn
---@field argv string[]
---@field env table<string, string>
---@field cwd string
---@field files? table<string, string> written first, by absolute path
---@field stdin integer
---@field stdout integer
---@field stderr integer

---@class core.Sandbox
local Sandbox = {}

--- Waits until one from `launch` is ready.
---@return true?, string?
function Sandbox:await() end

--- `on_end` is called once nothing of the job's process tree is left.
---@param spawn core.Spawn
---@param on_end fun(outcome: core.Outcome)
---@return core.Job?, string?, integer?
function Sandbox:spawn(spawn, on_end) end

--- Listens on the sandbox's loopback.
---@param port? integer any free one by default
---@return integer? listener
---@return integer|string port or the message
function Sandbox:listen(port) end

--- Connects to a port of the sandbox's loopback.
---@param port integer
---@return integer?, string?
function Sandbox:connect(port) end

--- The lines of /proc/net/tcp and tcp6 for the sockets that listen in the sandbox's network.
---@return string?, string?
function Sandbox:ports() end

--- Two descriptors that stand for the sandbox's network.
---@return integer? one
---@return integer|string other or the message
function Sandbox:network() end

--- The process that was launched, or 0 once the sandbox has ended.
---@return integer
function Sandbox:launcher() end

---@return integer? ours
---@return integer|string theirs or the message
function Sandbox:terminal() end

--- Has each later command enter a cgroup.
---@param entrance integer a descriptor for its list of processes, open for writing
---@return true?, string?
function Sandbox:add_cgroup(entrance) end

--- What its processes use at this moment; 0 once it is closed.
---@return integer
function Sandbox:memory_bytes() end

--- Kills every running command with its tree.
function Sandbox:kill_commands() end

---@return core.Isolation
function Sandbox:isolation() end

---@return string[]
function Sandbox:launch_command() end

--- Tells it to end, without waiting.
function Sandbox:dismiss() end

function Sandbox:close() end

---@param plan core.Plan
---@return core.Sandbox?, string?
function sandbox.open(plan) end

--- As `open`, for one that may take long to start. Call its `await` before anything else.
---@param plan core.Plan
---@return core.Sandbox?
---@return integer|string descriptor which is readable once `await` need not wait; or the message
function sandbox.launch(plan) end

--- The version of Landlock that the kernel offers, or 0.
---@return integer
function sandbox.landlock_abi() end

return sandbox
