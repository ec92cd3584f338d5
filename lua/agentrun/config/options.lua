-- Every option, once. The command line, its help and the keys of agentrun.lua come from here.

local backends = require("agentrun.sandbox.backends")
local context = require("agentrun.config.context")

---@class agentrun.Option
---@field key string its name in agentrun.lua
---@field flag string by default the key with dashes
---@field short? string another flag for it
---@field type string one of agentrun.config.values
---@field value? string what help calls its value
---@field help string
---@field group string a command takes the options of some groups
---@field list? boolean it repeats, and layers add up
---@field repeats? boolean its flag does, and commas join the words into one value
---@field default? any
---@field choices? any[]
---@field order? any[] its values from the strictest to the weakest
---@field limit? boolean a smaller value is stricter
---@field safe? boolean an untrusted project may set it; see agentrun.config.trust for the rest
---@field trust_content? boolean trust is given to what the file says, not just to its name
---@field early? boolean it decides which project file counts, so that file cannot set it

local STRICT_WHEN_SET, WEAK_WHEN_SET = { true, false }, { false, true }

---@class agentrun.OptionGroup
---@field name string
---@field title string
---@field [integer] agentrun.Option

-- stylua: ignore
---@type table[]
local GROUPS = {
  { name = "task", title = "The task",
    { key = "prompt", short = "-p", type = "text", value = "TEXT",
      help = "What to do; -p for short. Standard input by default." },
    { key = "prompt_file", type = "path", value = "FILE", help = "Read the prompt from a file." },
    { key = "image", type = "path", value = "FILE", list = true,
      help = "Attach a PNG, JPEG, GIF or WebP image." },
    { key = "model", type = "word", value = "ID", safe = true,
      help = "The model, as the runtime names it." },
    { key = "effort", type = "word", value = "LEVEL", safe = true,
      help = "How hard the model thinks, in the runtime's own words." },
    { key = "no_subagents", type = "flag", order = STRICT_WHEN_SET, help = "Allow no subagents." },
    { key = "context", type = "context", default = context.DEFAULT, repeats = true,
      order = context.LEVELS, choices = { "none", "instructions", "project", "user" },
      help = "What the runtime loads from the workdir: nothing, AGENTS.md or CLAUDE.md (default), "
        .. "or also hooks and MCP servers. Add user, as in project,user, for your own set-up." },
    { key = "permissions", type = "choice", default = "auto",
      order = { "ask", "auto", "allow" },
      help = "Whether the agent asks before it uses a tool. By default it does in a conversation, "
        .. "if the runtime can." },
    { key = "base_url", type = "url", value = "URL",
      help = "Send model calls here instead of to the provider." },
    { key = "credentials", type = "choice", default = "gateway",
      order = { "gateway", "shared" },
      help = "Keep the login in the gateway (default), or give it to the runtime, "
        .. "as Bedrock and Vertex need." },
    { key = "system_prompt", type = "word", value = "TEXT", safe = true,
      help = "Add this to the runtime's system prompt." },
    { key = "skill", type = "path", value = "DIR", list = true,
      help = "Offer a skill, which is a folder with a SKILL.md, or a folder of skills." },
    { key = "output_schema", type = "path", value = "FILE",
      help = "The answer must be JSON that fits this JSON Schema." },
    { key = "mcp_config", type = "path", value = "FILE", list = true, trust_content = true,
      help = "Offer the MCP servers that this JSON file lists." },
    { key = "attempts", type = "count", value = "N", limit = true,
      help = "Send failed checks and policies back to the agent, up to N tries." },
    { key = "branch", type = "word", value = "NAME",
      help = "Work on a draft of HEAD, and commit the result to this new branch." },
    { key = "session_dir", type = "output", value = "DIR", help = "Save the session here." },
    { key = "resume", type = "word", value = "ID|last",
      help = "Go on with a session from --session-dir." },
  },
  { name = "screen", title = "On a terminal",
    { key = "interactive", type = "flag", early = true,
      help = "Open the agent's own screen. The default on a terminal, without a prompt." },
  },
  { name = "limits", title = "Limits",
    { key = "timeout", type = "duration", value = "D", limit = true,
      help = "Stop after this long: seconds, or 90s, 20m, 1h30m." },
    { key = "idle_timeout", type = "duration_or_off", value = "D|off", limit = true,
      help = "Stop after this long without output. An agent's default is 30m, or 4h in a tool." },
    { key = "memory", type = "size", value = "SIZE", limit = true,
      help = "The memory for all commands together, such as 2G." },
    { key = "pids", type = "count", value = "N", limit = true,
      help = "How many processes and threads they may have at once." },
    { key = "cpus", type = "cpus", value = "N", limit = true,
      help = "How many processors' time they may use, such as 2 or 0.5." },
  },
  { name = "budget", title = "Budget",
    { key = "max_turns", type = "count", value = "N", limit = true,
      help = "Stop when the main agent starts one model call too many." },
    { key = "max_tokens", type = "count", value = "N", limit = true,
      help = "Stop once more tokens than this are used." },
    { key = "max_cost", type = "dollars", value = "USD", limit = true,
      help = "Stop once the model calls have cost more than this." },
  },
  { name = "sandbox", title = "The sandbox",
    { key = "sandbox", type = "choice", default = "on", order = { "on", "relax", "off" },
      help = "Require a sandbox (default), use one if possible, or use none." },
    { key = "backend", type = "choice", default = "auto",
      choices = { "auto", table.unpack(backends.NAMES) },
      help = "What makes the sandbox. By default, the strongest that starts." },
    { key = "container_image", type = "word", value = "IMAGE",
      help = "Run in a container of this image. By default with podman, or else docker." },
    { key = "template", type = "word", value = "NAME",
      help = "Run in a container that agentrun template has prepared." },
    { key = "pull", type = "flag", order = WEAK_WHEN_SET,
      help = "Download the image if it is missing." },
    { key = "workspace", type = "flag", order = WEAK_WHEN_SET,
      help = "Run in this checkout's workspace, whose home, network and services last." },
    { key = "no_workspace", type = "flag", early = true,
      help = "Use a new sandbox, even if a file or --workspace asks for the workspace." },
    { key = "workspace_idle", type = "duration", value = "D", default = 2 * 3600 * 1000,
      limit = true, help = "A new workspace stops when it is unused for this long. Default 2h." },
    { key = "deny_read", type = "pattern", value = "PATH", list = true, safe = true,
      help = "Hide a path. Takes globs, as do the next three." },
    { key = "allow_read", type = "pattern", value = "PATH", list = true,
      help = "Show a hidden path." },
    { key = "allow_write", type = "pattern", value = "PATH", list = true,
      help = "Make a path writable, or lift its protection." },
    { key = "protect", type = "pattern", value = "PATH", list = true, safe = true,
      help = "Make a path in the workdir read-only." },
    { key = "read_only", type = "flag", order = STRICT_WHEN_SET,
      help = "Make the whole workdir read-only." },
    { key = "no_default_deny_read", type = "flag", order = WEAK_WHEN_SET,
      help = "Show the real home, read-only, with its keys and logins." },
  },
  { name = "network", title = "The network",
    { key = "network", type = "choice", default = "none",
      order = { "none", "custom", "ask", "full" },
      help = "Reach only the model (default), listed or approved hosts too, or any public host." },
    { key = "allow_hosts", flag = "--allow-host", type = "host", value = "HOST[:PORT]",
      list = true, safe = true,
      help = "Allow a host, *.domain, or @npm, @pip, @apt, @cargo, @go or @github. "
        .. "Implies --network custom." },
    { key = "host_auth", type = "host_auth", value = "HOST=VAR", list = true,
      help = "Have the gateway add that variable's token to requests for HOST. "
        .. "'GET HOST/PATH/**=VAR' narrows it." },
    { key = "host_ports", flag = "--host-port", type = "port", value = "N", list = true,
      help = "Put the host's 127.0.0.1:N on the sandbox's loopback." },
  },
  { name = "variables", title = "Variables",
    { key = "env", type = "variable", value = "KEY[=VALUE]", list = true, safe = true,
      help = "Set a variable, or pass one that looks secret." },
    { key = "env_file", type = "path", value = "FILE", list = true,
      help = "Read variables from a file, and hide the file." },
    { key = "path", type = "path", value = "DIR", list = true,
      help = "Put a folder first on PATH." },
  },
  { name = "work", title = "Before and after the agent",
    { key = "setup", type = "command", value = "COMMAND", list = true, safe = true,
      help = "Run this in the sandbox first. Its changes are not the agent's." },
    { key = "setup_host", type = "host", value = "HOST[:PORT]", list = true, safe = true,
      help = "Allow a host during setup only." },
    { key = "checks", flag = "--check", type = "check", value = "COMMAND", list = true,
      safe = true, help = "Run this afterwards. It must exit 0." },
    { key = "check_timeout", type = "duration", value = "D", default = 30 * 60 * 1000, limit = true,
      help = "The time for each setup command and check. Default 30m." },
    { key = "clean_checks", type = "flag", order = STRICT_WHEN_SET,
      help = "Run checks on a clean copy plus the patch." },
    { key = "hidden_tests", type = "path", value = "DIR", list = true,
      help = "Lay these files over the project for the checks. The agent never sees them." },
    { key = "copy", type = "flag", order = STRICT_WHEN_SET,
      help = "Work on a throwaway copy. The result is the patch." },
    { key = "copy_except", type = "path", value = "DIR", list = true,
      help = "Leave a folder out of that copy." },
    { key = "revision", type = "word", value = "REV", early = true,
      help = "Work on a copy of the project as this git revision has it." },
    { key = "patch", type = "output", value = "FILE",
      help = "Write the run's changes, for git apply." },
  },
  { name = "verdict", title = "The verdict",
    { key = "accept_test_changes", type = "flag", order = WEAK_WHEN_SET,
      help = "The task is meant to change tests: finish, and list the changes." },
    { key = "policies", flag = "--policy", type = "policy", value = "NAME[=ARG]", list = true,
      safe = true, help = "Apply a built-in policy, such as must_change or only_paths=src/**." },
  },
  { name = "output", title = "Output",
    { key = "format", type = "word", value = "NAME",
      help = "rich (default on a terminal), jsonl (default elsewhere), text, result, github, "
        .. "junit, markdown, pr or html." },
    { key = "report", type = "report", value = "FORMAT=FILE", list = true,
      help = "Also write a format to a file." },
  },
  { name = "record", title = "Records",
    { key = "raw", type = "output", value = "FILE", help = "Save the runtime's own output." },
    { key = "no_history", type = "flag", help = "Keep no record of this run." },
    { key = "history_age", type = "duration", value = "D", default = 30 * 24 * 3600 * 1000,
      help = "Remove the records of runs older than this. Default 720h." },
    { key = "history_size", type = "size", value = "SIZE", default = 1 << 30,
      help = "Remove the oldest records beyond this size. Default 1G." },
  },
  { name = "debug", title = "Looking inside",
    { key = "dry_run", type = "flag", help = "Check everything, show the plan, start nothing." },
    { key = "debug", type = "flag", help = "Show the plan on stderr, and keep the temp folder." },
  },
  { name = "config", title = "Which project",
    { key = "cwd", type = "path", value = "DIR", early = true,
      help = "The workdir. The current folder by default." },
    { key = "root", type = "path", value = "DIR", list = true, early = true,
      help = "The workdir must lie in such a folder, and its project's hosts need trust." },
    { key = "config", type = "path", value = "FILE", early = true,
      help = "Use this file instead of the project's agentrun.lua." },
    { key = "config_ref", type = "word", value = "REV", early = true,
      help = "Take agentrun.lua, .agentrun/ and the instructions from a git revision." },
    { key = "no_config", type = "flag", early = true, help = "Ignore the project's agentrun.lua." },
    { key = "trust_config", type = "flag", early = true,
      help = "Trust the project's agentrun.lua for this run." },
    { key = "profile", type = "word", value = "NAME", safe = true,
      help = "Apply one of agentrun.lua's profiles." },
    { key = "rules", type = "path", value = "FILE", list = true, early = true,
      help = "An operator's rules, which the project cannot weaken." },
    { key = "platform_config", type = "path", value = "FILE", early = true,
      help = "Take the network from a managed container platform's JSON." },
  },
}

local options = {
  --- A duration that is "off". It is longer than any other, so it compares as a limit should.
  OFF_MS = 1 << 53,
  ---@type agentrun.OptionGroup[]
  groups = GROUPS,
  ---@type agentrun.Option[]
  list = {},
  ---@type table<string, agentrun.Option>
  by_key = {},
}

for _, group in ipairs(GROUPS) do
  for _, option in ipairs(group) do
    option.group = group.name
    option.flag = option.flag or ("--" .. option.key:gsub("_", "-"))
    option.choices = option.choices or option.order
    if option.type == "flag" then
      option.default = false
    end
    options.list[#options.list + 1], options.by_key[option.key] = option, option
  end
end

return options
