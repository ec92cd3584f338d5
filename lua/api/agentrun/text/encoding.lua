return (require("agentrun.base.text.encoding"))
