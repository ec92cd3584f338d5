return require("agentrun.worker.tool_calls").each
