-- How to work each runtime's own screen.
--
--   ready        is on it once it takes a prompt
--   escapes      how many presses of Escape interrupt it; by default one
--   interrupted  is on it after that
--   leave        the command that ends it
--   offer        is on it once that command is typed, if it takes keys before it knows commands
--   has_cost     whether agentrun knows the cost without a table of prices
return {
  {
    name = "claude-code",
    ready = "bypass permissions",
    interrupted = "Interrupted",
    leave = "/exit",
    has_cost = true,
  },
  { name = "codex", ready = "YOLO mode", interrupted = "interrupted", leave = "/quit" },
  { name = "pi", ready = "%(auto%)", interrupted = "aborted", leave = "/quit", has_cost = true },
  {
    name = "opencode",
    ready = "ctrl%+p commands",
    escapes = 2,
    interrupted = "interrupted",
    leave = "/exit",
  },
  {
    name = "gemini",
    ready = "Type your message",
    interrupted = "[Cc]ancelled",
    leave = "/quit",
    offer = "Exit the cli",
  },
}
