-- The words and looks of a verdict. It is plain data, since the inspector is served it as it is.

return {
  -- An icon is a path for a square of 24 units.
  statuses = {
    finished = { title = "Finished", tone = "good", icon = "M6 12.5l4 4 8-9" },
    review = { title = "Needs review", tone = "warn", icon = "M12 6v8M12 18h0" },
    failed = { title = "Failed", tone = "bad", icon = "M7 7l10 10M17 7L7 17" },
    rejected = { title = "Rejected", tone = "bad", icon = "M6 12h12" },
    timeout = { title = "Timed out", tone = "warn", icon = "M12 6v6.5l4 2.5" },
    limit = { title = "Stopped at a limit", tone = "warn", icon = "M5 12h9M11 8l4 4-4 4M19 6v12" },
    interrupted = { title = "Interrupted", tone = "warn", icon = "M9 7v10M15 7v10" },
    running = { title = "Still running", tone = "calm", icon = "M6 12h0M12 12h0M18 12h0" },
  },
  -- By a run's evidence, or else by its reason.
  evidence = {
    proved = { value = "Proved", note = "what failed before passes now", tone = "good" },
    held = { value = "Checks held", note = "they passed before too" },
    none = { value = "No checks", note = "nothing has tested the work", tone = "warn" },
    check = { value = "A check failed", tone = "bad" },
    tests_changed = { value = "In doubt", note = "what judges the work changed", tone = "warn" },
    other = { value = "None", note = "only a run that finishes has any" },
  },
  no_changes = { value = "Nothing changed", note = "every file is as it was" },
  unmeasured = { value = "Not measured", note = "files may have changed", tone = "warn" },
  unknown_cost = { value = "Unknown", note = "no price was reported" },
  partial_cost = { note = "at least; a model has no price" },
  never_started = { value = "None", note = "the agent never started" },
  refusals = { not_allowed = "not on the list", private_address = "a private address" },
  doubts = {
    gone = "no longer runs",
    skipped = "is now skipped",
    failed = "fails, though its check passes",
    original = "fails as it was, and passes only as changed",
    changed = "passes only as changed",
  },
}
