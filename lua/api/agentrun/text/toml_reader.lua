return (require("agentrun.base.text.toml_reader"))
