-- Where pi keeps the user's set-up. The settings of its model come along in any context.

-- stylua: ignore
local PREFERENCES = {
  "autocompleteMaxVisible", "branchSummary", "collapseChangelog", "doubleEscapeAction",
  "editorPaddingX", "enableSkillCommands", "followUpMode", "fullscreenCopyOnSelect",
  "fullscreenExitOutput", "fullscreenScrollbar", "fullscreenWheelScrollLines", "hideThinkingBlock",
  "markdown", "notices", "outputPad", "quietStartup", "showHardwareCursor", "steeringMode",
  "terminal", "theme", "treeFilterMode", "tuiMode",
}

---@type agentrun.ContextSpec
return {
  user = {
    folder = ".pi/agent",
    variable = "PI_CODING_AGENT_DIR",
    instructions = { { "AGENTS.override.md", "AGENTS.md", "CLAUDE.md" }, { "APPEND_SYSTEM.md" } },
    skills = { "skills", "~/.agents/skills" },
    copies = { "SYSTEM.md", "keybindings.json", "prompts", "themes" },
    settings = {
      {
        name = "settings.json",
        keys = PREFERENCES,
        missed = {
          extensions = "your extensions",
          packages = "your packages",
          skills = "the skills that your settings name (pass --skill)",
        },
      },
    },
    missed = {
      extensions = "your extensions",
      ["mcp.json"] = "your MCP servers (pass --mcp-config)",
    },
  },
}
