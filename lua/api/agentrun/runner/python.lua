return (require("agentrun.verdict.runners.kit.python"))
