-- Where OpenCode keeps the user's set-up.

-- stylua: ignore
local PREFERENCES = {
  "agent.*.color", "agent.*.description", "agent.*.disable", "agent.*.mode", "agent.*.permission",
  "agent.*.prompt", "agent.*.steps", "agent.*.temperature", "agent.*.tools", "command.*.agent",
  "command.*.description", "command.*.subtask", "command.*.template", "compaction", "keybinds",
  "permission", "theme", "tui", "username",
}
local SCREEN = { "diff_style", "keybinds", "mouse", "scroll_acceleration", "scroll_speed", "theme" }

local MISSED = {
  instructions = "the instructions that your settings name (move them to AGENTS.md)",
  mcp = "your MCP servers (pass --mcp-config)",
  plugin = "your plugins",
}

---@type agentrun.ContextSpec
return {
  user = {
    folder = ".config",
    variable = "XDG_CONFIG_HOME",
    inside = "opencode",
    into = "config/opencode/",
    instructions = { { "AGENTS.md", "~/.claude/CLAUDE.md" } },
    skills = { "skills", "skill", "~/.claude/skills", "~/.agents/skills" },
    copies = { "agent", "agents", "command", "commands", "themes" },
    -- OpenCode does not start if such a file is missing.
    withheld = { ["{file:"] = "a {file:} value" },
    settings = {
      { name = "opencode.json", keys = PREFERENCES, missed = MISSED },
      { name = "opencode.jsonc", as = "opencode.json", keys = PREFERENCES, missed = MISSED },
      { name = "tui.json", keys = SCREEN },
      { name = "tui.jsonc", as = "tui.json", keys = SCREEN },
    },
    missed = { plugin = "your plugins", plugins = "your plugins", tools = "your tools" },
  },
}
