return (require("agentrun.verdict.runners.kit.node"))
