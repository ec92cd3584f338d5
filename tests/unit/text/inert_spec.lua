local inert = require("agentrun.base.text.inert")

describe("inert text", function()
  -- A bar stands for the zero-width space.
  for _, marked in ipairs({
    "@|octocat, (@|org/team) @@|a\n@|b",
    "F|ixes #1, C|LOSES: org/repo#2, r|esolved\n  GH-3, f|ix:#4",
    "c|lose https://example.com/org/repo/issues/1, f|ixed https://example.com/org/repo/pull/2",
    "r|eopens !7 [s|kip-ci] [c|i_skip]",
    "I|mplements issue #5, c|losing **#6**",
    "[s|kip ci] [C|I SKIP] [n|o ci] [s|kip actions] [a|ctions skip]\n\n\ns|kip-checks: true",
  }) do
    it("breaks what acts: " .. marked, function()
      local expected = marked:gsub("|", "\u{200b}")
      assert.equal(expected, inert((marked:gsub("|", ""))))
      assert.equal(expected, inert(expected))
    end)
  end

  for _, text in ipairs({
    "",
    "fix: round the total (#12)",
    "See #12 and the prefix #3; skip ci] [skipped]",
    "Co-authored-by: A <a@example.com>",
    "@@ -1 +1 @@ é",
  }) do
    it("leaves alone: " .. text, function()
      assert.equal(text, inert(text))
    end)
  end
end)
