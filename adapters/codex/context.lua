-- Where Codex keeps the user's set-up.

-- stylua: ignore
local PREFERENCES = {
  "disable_paste_burst", "file_opener", "hide_agent_reasoning", "model",
  "model_auto_compact_token_limit", "model_reasoning_effort", "model_reasoning_summary",
  "model_verbosity", "personality", "plan_mode_reasoning_effort", "review_model",
  "show_raw_agent_reasoning", "tui.alternate_screen", "tui.animations", "tui.keymap",
  "tui.notifications", "tui.show_tooltips", "tui.status_line", "tui.theme", "tui.vim_mode_default",
}

--- A pattern for a line of TOML that starts with the key, or with its table.
local function setting(key)
  return "%f[^\n\0][ \t[\"']*" .. key .. "[ \t\"'.=%]]"
end

---@type agentrun.ContextSpec
return {
  user = {
    folder = ".codex",
    variable = "CODEX_HOME",
    instructions = { { "AGENTS.override.md", "AGENTS.md" } },
    skills = { "skills", "~/.agents/skills" },
    copies = { "agents", "prompts", "themes" },
    -- A subagent's file may say all that config.toml can.
    withheld = {
      [setting("mcp_servers")] = "it sets up MCP servers",
      [setting("model_providers")] = "it sets up a provider",
      [setting("shell_environment_policy")] = "it sets variables",
    },
    settings = {
      {
        name = "config.toml",
        keys = PREFERENCES,
        missed = {
          developer_instructions = "your developer_instructions (move them to AGENTS.md)",
          hooks = "your hooks",
          mcp_servers = "your MCP servers (pass --mcp-config)",
          notify = "your notify command",
          plugins = "your plugins",
          profile = "your profile",
        },
      },
    },
    missed = { ["hooks.json"] = "your hooks", rules = "your rules for commands" },
  },
}
