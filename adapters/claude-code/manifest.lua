---@type agentrun.Manifest
return {
  position = 1,
  executable = "claude",
  npm_package = "@anthropic-ai/claude-code",
  tested_version = "2.1.358",
  private_paths = {
    {
      folder = ".claude",
      variable = "CLAUDE_CONFIG_DIR",
      names = { ".credentials.json", "settings.json", "projects" },
    },
    { folder = ".", variable = "CLAUDE_CONFIG_DIR", names = { ".claude.json" } },
  },
}
