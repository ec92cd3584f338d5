return (require("agentrun.verdict.runners.kit.journal"))
