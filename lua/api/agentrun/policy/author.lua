return (require("agentrun.verdict.policy.author"))
