-- Where Claude Code keeps a project's set-up and the user's.

-- stylua: ignore
local PREFERENCES = {
  "alwaysThinkingEnabled", "attribution", "autoCompactEnabled", "editorMode", "effortLevel",
  "includeCoAuthoredBy", "includeGitInstructions", "language", "model", "outputStyle",
  "preferredNotifChannel", "prefersReducedMotion", "respectGitignore", "showThinkingSummaries",
  "showTurnDuration", "spinnerTipsEnabled", "spinnerVerbs", "syntaxHighlightingDisabled",
  "terminalProgressBarEnabled", "theme", "tui", "verbose", "viewMode",
}

local function global_settings(name)
  return {
    name = name,
    keys = { "autoCompactEnabled", "editorMode", "preferredNotifChannel", "theme", "verbose" },
    missed = { mcpServers = "your MCP servers (pass --mcp-config)" },
  }
end

---@type agentrun.ContextSpec
return {
  instructions = { ".claude/CLAUDE.md", ".claude/rules" },
  denials = {
    files = { ".claude/settings.json", ".claude/settings.local.json" },
    key = "permissions.deny",
    shapes = { "^[%w_*][%w_*.:-]*$", "^[%w_][%w_.:-]*%(.*%)$" },
  },
  user = {
    folder = ".claude",
    variable = "CLAUDE_CONFIG_DIR",
    instructions = { { "CLAUDE.md" } },
    imports = true,
    skills = { "skills" },
    copies = { "agents", "commands", "keybindings.json", "output-styles", "rules", "themes" },
    withheld = { ["^%-%-%-.-\n[\"']?mcpServers[\"' ]*:.-\n%-%-%-"] = "it sets up MCP servers" },
    settings = {
      global_settings("~/.claude.json"),
      global_settings(".claude.json"),
      {
        name = "settings.json",
        keys = PREFERENCES,
        missed = {
          enabledPlugins = "your plugins",
          env = "your settings' env (pass --env)",
          hooks = "your hooks",
          statusLine = "your status line",
        },
      },
    },
  },
}
