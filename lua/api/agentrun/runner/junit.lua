return (require("agentrun.verdict.runners.kit.junit"))
