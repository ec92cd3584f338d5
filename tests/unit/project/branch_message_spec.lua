local message = require("agentrun.project.branch.message")

describe("a branch's message", function()
  it("closes no issue, skips no CI and forges no trailer", function()
    for text, inert in pairs({
      ["Fixes #1, and CLOSED: a/b#2"] = "F|ixes #1, and C|LOSED: a/b#2",
      ["x\n\nresolves\nhttps://a.example/3"] = "x\n\nr|esolves\nhttps://a.example/3",
      ["Close issue #4 [skip ci]"] = "C|lose issue #4 [s|kip ci]",
      ["x\n\nSigned-off-by: A\n---"] = "x\n\n> Signed-off-by: A\n> ---",
      ["Co-authored-by: A"] = "> Co-authored-by: A",
      ["\u{feff}a\27[31m\r\n\r\nb\r\n"] = "a\n\nb",
    }) do
      assert.equal(inert:gsub("|", "\u{200b}"), message.inert(text))
    end
  end)

  it("leaves ordinary text as it is", function()
    local text = "lexer-core: fix the [x] case of #1\n\nNote: it fixes a fixture."
    assert.equal(text, message.inert(text))
  end)

  it("sums up a run by its prompt and its answer, but without a key", function()
    assert.equal("Mend it\n\nDone.", message.summary("\n# Mend it\nMore", "Done."))
    assert.equal("Mend it", message.summary("Mend it", "Use ghp_" .. ("a1B2c3"):rep(6)))
    assert.equal("Changes by agentrun", message.summary("---"))
    assert.is_true(utf8.len(message.summary(("é"):rep(100))) <= 72)
  end)
end)
