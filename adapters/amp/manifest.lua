---@type agentrun.Manifest
return {
  position = 6,
  executable = "amp",
  npm_package = "@ampcode/cli",
  tested_version = "0.0.1790142911-g7618fb",
  private_paths = {
    {
      folder = ".local/share",
      variable = "XDG_DATA_HOME",
      names = { "amp/secrets.json", "amp/threads" },
    },
  },
}
