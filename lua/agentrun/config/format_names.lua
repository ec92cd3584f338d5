-- The names of the built-in formats. Each is a module in report/formats/.

return { "rich", "text", "jsonl", "result", "github", "junit", "markdown", "pr", "html" }
