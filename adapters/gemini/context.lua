-- Where Gemini CLI keeps the user's set-up.

-- stylua: ignore
local PREFERENCES = {
  "context.fileFiltering.respectGeminiIgnore", "context.fileFiltering.respectGitIgnore",
  "general.enableNotifications", "general.preferredEditor", "general.vimMode",
  "model.compressionThreshold", "tools.exclude", "tools.shell.showColor", "ui",
}

---@type agentrun.ContextSpec
return {
  user = {
    folder = ".",
    variable = "GEMINI_CLI_HOME",
    inside = ".gemini",
    into = ".gemini/",
    instructions = { { "GEMINI.md" } },
    imports = true,
    skills = { "skills", "~/.agents/skills" },
    copies = { "agents", "commands", "keybindings.json" },
    withheld = {
      ["^%-%-%-.-\n[\"']?mcp_?[sS]ervers[\"' ]*:.-\n%-%-%-"] = "it sets up MCP servers",
      ["^%-%-%-.-\n[ \"'-]*auth[\"' ]*:.-\n%-%-%-"] = "it holds a login",
    },
    settings = {
      {
        name = "settings.json",
        keys = PREFERENCES,
        missed = { hooks = "your hooks", mcpServers = "your MCP servers (pass --mcp-config)" },
      },
    },
    missed = { extensions = "your extensions", policies = "your policies" },
  },
}
