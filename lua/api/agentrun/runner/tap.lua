return (require("agentrun.verdict.runners.kit.tap"))
