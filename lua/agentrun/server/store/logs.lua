-- The names under which records keep their logs.

return {
  RUN = "run", -- a conversation's events, as its runs wrote them
  UNIVERSAL = "events", -- the same, as Sandbox Agent's session API has them
  ACP = "messages", -- what a channel has sent to its client
}
