-- The commands, and the options that each takes. Each is carried out by the module of its name.

--- A flag of one command, which is no key of agentrun.lua.
---@class agentrun.OwnFlag
---@field flag string
---@field short? string
---@field help string
---@field value? string what help calls its value
---@field list? boolean
---@field type? string one of agentrun.config.values; without it, the value stays text
---@field choices? string[]
---@field may_be_zero? boolean
---@field default? string

---@class agentrun.CommandSpec
---@field name string
---@field aliases? string[]
---@field module? string if not agentrun.cli.NAME
---@field verbs? string the module that lists the commands which its next word chooses from
---@field word? string that word, in such a command
---@field is_hidden? boolean
---@field usage string
---@field summary string
---@field groups string[] those of agentrun.config.options
---@field only? string[] the keys that it takes from them, if not all
---@field help? table<string, string> by key, where an option's own help does not fit
---@field except? string[] the keys that it does not take
---@field arguments? { name: string, count: string|integer, help: string }[]
---@field own? agentrun.OwnFlag[]
---@field internal? agentrun.OwnFlag[] those that agentrun passes to itself, and shows to nobody
---@field takes_rest? boolean it takes words after `--`
---@field writes_events? boolean even a mistake in its command line ends with an `end` event

local WORK =
  { "limits", "sandbox", "network", "variables", "work", "verdict", "output", "debug", "config" }

local ID = {
  name = "id",
  count = "?",
  help = "A run's id, or how it begins or ends. The newest by default.",
}

local UNDO_FLAGS = {
  { flag = "--dry-run", help = "Only show what would be done." },
  { flag = "--yes", help = "Do not ask." },
  { flag = "--force", help = "Go over later changes to the same files. They are kept too." },
  { flag = "--discard", help = "Keep nothing of what is taken away, as when the disk is full." },
}

-- stylua: ignore
---@type agentrun.CommandSpec[]
return {
  {
    name = "run",
    usage = "[run] RUNTIME [options] [-- ARGS...]",
    summary = "Give one task to an agent in the sandbox, and judge the result.",
    groups = { "task", "screen", "budget", "record", table.unpack(WORK) },
    arguments = {
      { name = "runtime", count = "?",
        help = "One that agentrun --help lists, or your own. By default the key runtime's." },
      { name = "words", count = "*", help = "A prompt, in quotes. On a terminal, the first one." },
    },
    own = {
      { flag = "--continue", short = "-c",
        help = "Go on with this runtime's last conversation here; -c for short." },
      { flag = "--input", value = "jsonl",
        help = "Hold a conversation: take prompts and replies on standard input." },
    },
    internal = {
      { flag = "--batch-task", value = "ID", help = "The run is this task of a batch." },
      { flag = "--batch-caps", value = "KEYS", help = "These limits are its share of a budget." },
      { flag = "--branch-from", value = "COMMIT", help = "The branch starts here, not at HEAD." },
      { flag = "--branch-later", help = "Only keep the work; the caller makes the branch." },
    },
    takes_rest = true,
    writes_events = true,
  },
  {
    name = "continue",
    usage = "continue [ID] [options] [-- ARGS...]",
    summary = "Give a past run another prompt, with its session, changes and options.",
    groups = { "task", "screen", "budget", "record", table.unpack(WORK) },
    except = { "resume", "cwd", "copy", "revision", "read_only", "no_history" },
    arguments = { ID },
    own = {
      { flag = "--wait", help = "First wait until the usage limit that stopped the run resets." },
    },
    takes_rest = true,
    writes_events = true,
  },
  {
    name = "exec",
    usage = "exec [options] -- COMMAND...",
    summary = "Run any command in the same sandbox. With --format, judge it like a run.",
    groups = WORK,
    arguments = { { name = "words", count = "*", help = "The command and its arguments." } },
    takes_rest = true,
    writes_events = true,
  },
  {
    name = "judge",
    usage = "judge BASE[..HEAD] [options]",
    summary = "Give the verdict on a change that was made elsewhere, such as a pull request.",
    groups = WORK,
    except = { "copy", "revision", "read_only", "workspace", "no_workspace", "workspace_idle" },
    arguments = {
      { name = "range", count = "?",
        help = "Two git revisions. Without HEAD, the change ends at the working tree." },
    },
    writes_events = true,
  },
  {
    name = "replay",
    usage = "replay [RUNTIME] FILE [options]",
    summary = "Judge a recording again, offline, with today's scripts.",
    groups = { "budget", "verdict", "output", "config" },
    arguments = {
      { name = "words", count = "*",
        help = "A runtime and its raw output, a file of events, or a run's id; - is stdin." },
    },
    own = {
      { flag = "--exit-code", value = "N", help = "The runtime's exit code. Default 0." },
      { flag = "--protocol", value = "NAME", help = "The protocol that the start event named." },
      { flag = "--diff", value = "FILE", help = "The run's patch, if it is not in the history." },
    },
    writes_events = true,
  },
  {
    name = "test-policies",
    module = "agentrun.cli.test_policies",
    usage = "test-policies [FILE] [options]",
    summary = "Try the policies on made-up runs, each with the verdict that it should get.",
    groups = { "verdict", "config" },
    only = { "policies", "cwd", "config", "no_config", "trust_config", "profile", "rules" },
    arguments = {
      { name = "file", count = "?", help = "The cases. Default .agentrun/cases.lua." },
    },
  },
  {
    name = "acp",
    usage = "acp RUNTIME [options] [-- ARGS...]",
    summary = "Offer a sandboxed agent to an editor, over the Agent Client Protocol.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    except = { "prompt", "prompt_file", "image", "attempts", "session_dir", "resume", "cwd",
      "branch", "format", "dry_run" },
    arguments = {
      { name = "runtime", count = "?", help = "One that agentrun --help lists, or your own." },
    },
    takes_rest = true,
  },
  {
    name = "serve",
    aliases = { "server" },
    usage = "serve [options]",
    summary = "Offer sessions over HTTP, with their events and an inspector.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    except = { "prompt", "prompt_file", "image", "attempts", "session_dir", "resume", "cwd",
      "copy", "copy_except", "revision", "branch", "patch", "format", "report", "raw", "dry_run",
      "debug" },
    help = { root = "Sessions may work in this folder and under it. The current one by default." },
    own = {
      { flag = "--host", value = "ADDRESS", help = "Listen here. Default 127.0.0.1." },
      { flag = "--port", value = "N", type = "port", default = "2468", may_be_zero = true,
        help = "Default 2468; 0 takes a free one." },
      { flag = "--token", value = "TOKEN",
        help = "What clients must send. By default $AGENTRUN_TOKEN, or a new one that is shown." },
      { flag = "--no-token", help = "Let in whoever can connect." },
      { flag = "--hostname", value = "NAME", list = true,
        help = "Answer to this name or *.domain, as well as to localhost and to addresses." },
      { flag = "--cors-allow-origin", value = "ORIGIN", list = true,
        help = "Let pages from this origin call the server." },
      { flag = "--store", value = "DIR", type = "path",
        help = "Keep sessions here. Default $XDG_STATE_HOME/agentrun/server/PORT." },
      { flag = "--retention", value = "D", type = "duration", default = "720h",
        help = "Delete a session that is unused for this long. Default 720h." },
      { flag = "--linger", value = "D", type = "duration", default = "10m",
        help = "End and judge a run that has had no prompt for this long. Default 10m." },
      { flag = "--drain", value = "D", type = "duration", default = "20s", may_be_zero = true,
        help = "After SIGTERM, give open turns and checks this long. Default 20s." },
      { flag = "--max-sessions", value = "N", type = "count", default = "10000",
        help = "How many may be stored. Default 10000." },
      { flag = "--max-runs", value = "N", type = "count", default = "256",
        help = "How many may run at once. Default 256." },
      { flag = "--max-connections", value = "N", type = "count", default = "1024",
        help = "Default 1024." },
      { flag = "--max-body", value = "SIZE", type = "size", default = "32M",
        help = "The most for one request. Default 32M." },
      { flag = "--no-install", help = "Never install a runtime for a client." },
      { flag = "--no-telemetry", help = "Changes nothing, since agentrun sends none." },
    },
  },
  {
    name = "batch",
    usage = "batch FILE [options] [-- ARGS...]\n       agentrun batch report DIR... [options]",
    summary = "Run many tasks, here or on a cluster, and sum up their results.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    except = { "format", "report", "patch", "raw", "dry_run" },
    arguments = {
      { name = "words", count = "*",
        help = "The tasks, as JSONL or Lua. A run's options are defaults for each of them." },
    },
    own = {
      { flag = "--runtime", value = "NAME", help = "For the tasks that name none." },
      { flag = "--jobs", value = "N", type = "count", default = "4",
        help = "Run this many tasks at once. Default 4." },
      { flag = "--out", value = "DIR", type = "output",
        help = "Keep the results here, and skip what is done. NAME.results by default." },
      { flag = "--retries", value = "N", type = "count", default = "0", may_be_zero = true,
        help = "Repeat a retryable ending up to N times." },
      { flag = "--retry-delay", value = "D", type = "duration", default = "10s",
        help = "The wait before the first retry, which then doubles. Default 10s." },
      { flag = "--rerun-failed", help = "Also run the tasks that have failed before." },
      { flag = "--budget", value = "USD", type = "dollars",
        help = "What all tasks together may cost." },
      { flag = "--budget-tokens", value = "N", type = "count",
        help = "How many tokens they may use together." },
      { flag = "--format", value = "NAME",
        help = "The summary's: text (default), json, junit or html." },
      { flag = "--report", value = "FORMAT=FILE", list = true,
        help = "Also write the summary to a file." },
      { flag = "--dry-run", help = "Check the file, and show what would be run or submitted." },
      { flag = "--shard", value = "I/N",
        help = "Run only the Ith of N parts. In a Slurm array or an Indexed Job, N is enough." },
      { flag = "--engine", value = "slurm|kubernetes", type = "choice",
        choices = { "kubernetes", "slurm" },
        help = "Run on a cluster, and wait." },
      { flag = "--shards", value = "N", type = "count",
        help = "How many parts the engine gets. One for each task by default." },
      { flag = "--sbatch", value = "OPTION", list = true,
        help = "Slurm: an option of sbatch, as in --sbatch=--time=60." },
      { flag = "--pod-image", value = "IMAGE",
        help = "Kubernetes: an image with agentrun and the runtimes." },
      { flag = "--secret", value = "NAME", list = true,
        help = "Kubernetes: a Secret whose keys become the pods' variables." },
      { flag = "--volume", value = "CLAIM[:PATH]", list = true,
        help = "Kubernetes: a claim to mount, by default at --out." },
      { flag = "--namespace", value = "NAME", help = "Kubernetes: if not kubectl's own." },
      { flag = "--job-patch", value = "FILE", help = "Kubernetes: JSON to merge into the Job." },
    },
    takes_rest = true,
  },
  {
    name = "race",
    module = "agentrun.race",
    usage = "race RUNTIME[:MODEL]... [options]",
    summary = "Give one task to several agents, and deliver the work with the best verdict.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    except = { "model", "session_dir", "resume", "raw", "no_history", "debug", "read_only",
      "workspace", "no_workspace", "workspace_idle" },
    help = {
      branch = "Start from HEAD, and commit the winner's work to this new branch.",
      copy = "Leave the workdir as it is. The result is the winner's patch.",
      format = "The table, as text (default) or json; or the winner's run in any other format.",
      report = "Also write the winner's run to a file.",
      dry_run = "Check everything, and start nothing.",
    },
    arguments = { { name = "contestants", count = "*", help = "Two or more." } },
    own = {
      { flag = "--first", help = "Stop the others as soon as one has passed." },
      { flag = "--in-turn", help = "Try them one after another, until one has passed." },
      { flag = "--budget", value = "USD", type = "dollars",
        help = "What all of them together may cost." },
      { flag = "--budget-tokens", value = "N", type = "count",
        help = "How many tokens they may use together." },
      { flag = "--page", value = "FILE", type = "output",
        help = "Write the HTML page that compares them here, not in the history." },
    },
    writes_events = true,
  },
  {
    name = "doctor",
    usage = "doctor [RUNTIME...] [options]",
    summary = "Check the runtimes, their logins, the sandbox and the network.",
    groups = { "task", "sandbox", "network", "variables", "work", "debug", "config" },
    only = { "model", "base_url", "sandbox", "network", "allow_hosts", "path", "env", "env_file",
      "setup", "setup_host", "checks", "check_timeout", "allow_write", "host_ports",
      "backend", "allow_read", "credentials", "platform_config", "host_auth",
      "container_image", "template", "pull",
      "debug", "cwd", "config", "no_config", "trust_config", "profile", "rules" },
    arguments = { { name = "runtimes", count = "*", help = "The installed ones by default." } },
    own = {
      { flag = "--json", help = "Print one JSON array." },
      { flag = "--checks", help = "Run the setup and the checks on a copy, with no model." },
      { flag = "--online", help = "Also connect to the model and to an allowed host." },
    },
  },
  {
    name = "runs",
    usage = "runs [options]",
    summary = "List past runs, and what they cost.",
    groups = {},
    own = {
      { flag = "--here", help = "Only those of the project that holds the current folder." },
      { flag = "--since", value = "D", type = "duration",
        help = "Only those that began within this time, such as 24h, and all of them." },
      { flag = "--status", value = "STATUS", list = true,
        help = "Only those with this status, such as failed, review or running." },
      { flag = "--runtime", value = "NAME", help = "Only those of this runtime." },
      { flag = "--all", help = "List every run, not only the newest 20." },
      { flag = "--json", help = "Print one JSON array." },
    },
  },
  {
    name = "show",
    usage = "show [ID] [options]",
    summary = "Print a past run as it was judged.",
    groups = { "output", "config" },
    only = { "format", "report", "cwd", "config", "no_config" },
    help = {
      format = "text (default on a terminal), jsonl (default elsewhere), or any other format.",
      cwd = "The folder whose agentrun.lua defines a format of your own.",
    },
    arguments = { ID },
    own = { { flag = "--stderr", help = "Print what the run wrote to stderr instead." } },
  },
  {
    name = "diff",
    usage = "diff [ID] [options]",
    summary = "Print a past run's patch.",
    groups = {},
    arguments = { ID },
    own = { { flag = "--stat", help = "Only count the lines of each file." } },
  },
  {
    name = "apply",
    usage = "apply [ID] [options]",
    summary = "Merge a past run's changes into this checkout.",
    groups = {},
    arguments = { ID },
    own = {
      { flag = "--branch", value = "NAME", help = "Make a --branch run's branch instead." },
      { flag = "--yes", help = "Do not ask, even if the run did not pass." },
      { flag = "--allow-conflicts", help = "Apply what fits, and mark the lines that conflict." },
    },
  },
  {
    name = "undo",
    usage = "undo [ID] [options]",
    summary = "Take back what a run changed.",
    groups = {},
    arguments = { ID },
    own = UNDO_FLAGS,
  },
  {
    name = "redo",
    usage = "redo [ID] [options]",
    summary = "Bring back what an undo took.",
    groups = {},
    arguments = { ID },
    own = {
      { flag = "--only", value = "PATH", list = true,
        help = "Bring back only this file or folder, and leave the rest undone." },
      table.unpack(UNDO_FLAGS),
    },
  },
  {
    name = "template",
    verbs = "agentrun.cli.template.verbs",
    usage = "template VERB [options]",
    summary = "Prepare an image with your tools, for runs in a container.",
    groups = {},
  },
  {
    name = "workspace",
    verbs = "agentrun.cli.workspace.verbs",
    usage = "workspace VERB [options]",
    summary = "Keep a home, a network and services for a checkout, from one run to the next.",
    groups = {},
  },
  {
    name = "mcp",
    verbs = "agentrun.cli.mcp.verbs",
    usage = "mcp VERB [options]",
    summary = "Sign in to remote MCP servers, whose tokens then stay outside the sandbox.",
    groups = {},
  },
  {
    name = "init",
    module = "agentrun.cli.starter",
    usage = "init [options]",
    summary = "Write a starter agentrun.lua that fits the project.",
    groups = { "config" },
    only = { "cwd" },
    own = { { flag = "--no-try", help = "Do not try the check in the sandbox." } },
  },
  {
    name = "install",
    usage = "install RUNTIME[@VERSION]",
    summary = "Install a runtime with npm, in a private place where agentrun finds it.",
    groups = {},
    arguments = { { name = "runtime", count = "?", help = "One that agentrun --help lists." } },
  },
  {
    name = "allow",
    usage = "allow HOST [ID] [options]",
    summary = "Give a host to a run that is under way.",
    groups = {},
    arguments = {
      { name = "host", count = "?", help = "HOST[:PORT] or *.domain. It must be public." },
      { name = "id", count = "?",
        help = "A run's id, or how it begins or ends. By default the run in this folder." },
    },
    own = {
      { flag = "--always", help = "Also give it to this project's runs under --network ask." },
      { flag = "--list", help = "List the hosts that are always allowed in this project." },
      { flag = "--remove", help = "Take HOST off that list." },
    },
  },
  {
    name = "trust",
    usage = "trust [options]",
    summary = "Allow what this project's agentrun.lua asks for.",
    groups = { "config" },
    only = { "cwd", "config", "config_ref" },
    own = { { flag = "--revoke", help = "Take the trust back." } },
  },
  {
    name = "__ask",
    module = "agentrun.cli.ask",
    usage = "__ask RUNTIME [options]",
    summary = "Have an agent answer a policy's question. A run starts this.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    only = {
      "prompt_file", "model", "context", "base_url", "credentials", "timeout", "idle_timeout",
      "memory", "pids", "cpus", "max_turns", "max_tokens", "max_cost", "sandbox", "backend",
      "container_image", "template", "deny_read", "allow_read", "read_only", "env", "env_file",
      "path", "revision", "format", "no_history", "no_subagents", "dry_run", "cwd", "root",
      "no_config", "profile", "rules", "platform_config",
    },
    arguments = { { name = "runtime", count = "?", help = "As for run." } },
    writes_events = true,
    is_hidden = true,
  },
  {
    name = "__contestant",
    module = "agentrun.cli.contestant",
    usage = "__contestant RUNTIME [options]",
    summary = "Run one agent of a race. The race starts this.",
    groups = { "task", "budget", "record", table.unpack(WORK) },
    arguments = { { name = "runtime", count = "?", help = "As for run." } },
    own = {
      { flag = "--frozen", value = "FILE", help = "Describes the tree to start from." },
      { flag = "--branch-from", value = "COMMIT", help = "Or else, the commit to start from." },
    },
    writes_events = true,
    is_hidden = true,
  },
  {
    name = "__guard",
    module = "agentrun.cli.guard",
    usage = "__guard",
    summary = "Cancel a cluster's job if its batch is killed. The batch starts this.",
    groups = {},
    is_hidden = true,
  },
  {
    name = "__take-back",
    module = "agentrun.cli.take_back",
    usage = "__take-back ID",
    summary = "Take back what an apply has written, if it is killed. The apply starts this.",
    groups = {},
    arguments = { ID },
    is_hidden = true,
  },
  {
    name = "completions",
    usage = "completions bash|zsh|fish",
    summary = "Print the script with which a shell completes agentrun's words.",
    groups = {},
    arguments = { { name = "shell", count = "?", help = "bash, zsh or fish." } },
    takes_rest = true,
  },
}
