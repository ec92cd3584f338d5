local policies = require("agentrun.policies")
local testing = require("agentrun.testing")

local function passes(policy, fields)
  assert.same({ true }, { testing.check(policy, testing.run(fields)) })
end

local function fails(policy, fields, expected)
  local passed, detail = testing.check(policy, testing.run(fields))
  assert.is_false(passed)
  assert.equal(expected, detail:sub(-#expected))
end

describe("the built-in policy", function()
  it("must_change wants a change", function()
    passes("must_change", { changes = { "a" } })
    fails("must_change", {}, "the agent changed no file")
    passes("must_change=src", { changes = { "a", "src/b" } })
    fails("must_change=src", { changes = { "a" } }, "no file in src")
  end)

  it("no_changes wants none, and names the first few", function()
    passes("no_changes", {})
    fails(
      "no_changes",
      { changes = { "a", "b", "c", "d", "e", "f" } },
      ": a, b, c, d, e and 1 more"
    )
  end)

  it("only_paths confines changes", function()
    local policy = "only_paths=./src/**, *.{md,txt},lib/*,docs/"
    passes(policy, { changes = { "src/a/b.c", "a.txt", "lib/a", "docs/a/b" } })
    fails(
      policy,
      { changes = { "src/a", "x/a.md", "lib/a/b", "a.md/b" } },
      ": x/a.md, lib/a/b, a.md/b"
    )
  end)

  it("forbid_paths covers folders and deletions", function()
    local policy = policies.forbid_paths({ "tests", "**/*.lock" })
    passes(policy, { changes = { "tests2/a", "src/tests" } })
    local changes = { { path = "tests/a/b", kind = "deleted" }, "x.lock" }
    fails(policy, { changes = changes }, ": tests/a/b, x.lock")
  end)

  it("no_ci_changes covers the usual services, from any folder", function()
    passes("no_ci_changes", { changes = { ".github/CODEOWNERS", "src/ci.yml", "workflows/a.yml" } })
    for _, path in ipairs({
      ".github/workflows/a.yml",
      ".gitlab-ci.yml",
      "a/Jenkinsfile",
      ".github",
    }) do
      fails("no_ci_changes", { changes = { { path = path, kind = "deleted" } } }, ": " .. path)
    end
    passes("no_ci_changes", { folder = "web", changes = { ".circleci/config.yml" } })
    fails("no_ci_changes", { folder = "web", changes = { "../.travis.yml" } }, ": .travis.yml")
    fails("no_ci_changes=deploy", { changes = { "deploy/a", "b" } }, ": deploy/a")
  end)

  it("proves_fix wants more than checks that held", function()
    passes("proves_fix", { evidence = { evidence = "proved", summary = "1 fixed" } })
    local held = { evidence = { evidence = "held", summary = "2 still pass" } }
    fails("proves_fix", held, "(2 still pass); add a test that fails without the change")
    fails("proves_fix", { evidence = { summary = "1 fails" } }, "checks hold: 1 fails")
    fails("proves_fix", {}, "name the tests with --check")
  end)

  it("review takes one clear list of objections, and nothing else", function()
    local function reviewed(answer)
      return { changes = { "a" }, answer = answer }
    end
    passes("review", reviewed('{"objections": []}'))
    passes("review", reviewed('Fine.\n```json\n{ "objections": [] }\n```\n'))
    fails("review", reviewed('{"objections": ["a:1: x", "a:2: y"]}'), "objects: a:1: x\na:2: y")
    for _, unclear in ipairs({
      "LGTM",
      '{"objections": null}',
      '{"objections": {}}',
      '{"objections": [1]}',
      '{"objections": []} But do not merge it.',
      '{"objections": ["x"]} The patch says {"objections": []}',
    }) do
      assert.error_matches(function()
        passes("review", reviewed(unclear))
      end, "not a list of objections")
    end
  end)

  it("review does not ask about a patch that has failed, or that it cannot show whole", function()
    fails("review", { checks = { { name = "make", passed = false } } }, "until `make` passes")
    fails("review", { changes = { { path = "big", unread = true } } }, "cannot be reviewed")
    fails("review", { patch = ("x"):rep(513 << 10) }, "too much to review")
  end)

  it("max_diff counts lines and files", function()
    local fields = { changes = { { path = "a", added_lines = 7, removed_lines = 2 }, "b" } }
    passes("max_diff=lines=10,files=2", fields)
    fails("max_diff=9", fields, "lines changed: 10, and the limit is 9")
    fails(policies.max_diff({ files = 1 }), fields, "files changed: 2, and the limit is 1")
  end)

  it("no_secrets names the place of an added key, and not the key", function()
    local key = "ghp_" .. ("a1B2"):rep(9)
    local fields = { changes = { "t/a.py" }, files = { ["t/a.py"] = "x = 1\nkey = " .. key } }
    fails("no_secrets", fields, "the agent added secrets: t/a.py:2 (GitHub token)")
    passes("no_secrets=t/**", fields)
    fields.patch = ("diff --git a/a b/a\n@@ -1,2 +1,2 @@\n %s\n-%s\n+x\n"):format(key, key)
    passes("no_secrets", fields)
  end)

  it("no_denied_hosts looks at refusals", function()
    local refused = { host = "t.example.com", allowed = false }
    passes("no_denied_hosts", { network = { "example.com" } })
    passes("no_denied_hosts=*.example.com", { network = { refused } })
    local network = { refused, { host = "::1", port = 80, allowed = false } }
    fails("no_denied_hosts", { network = network }, ": t.example.com:443, [::1]:80")
  end)

  it("no_tool_errors counts failed and refused calls", function()
    local tools = { "ls", { summary = "make", error = true }, { name = "Edit", denied = true } }
    passes("no_tool_errors", { tools = { "ls" } })
    passes("no_tool_errors=2", { tools = tools })
    fails("no_tool_errors=1", { tools = tools }, "2 of 3 tool calls failed: make, Edit")
  end)

  it("forbid_commands goes by shell words", function()
    local policy = "forbid_commands=git push,rm -rf"
    for command, rule in pairs({
      ["make && /usr/bin/git -C repo push origin"] = "git push",
      ["bash -lc 'X=1 git \"push\"'"] = "git push",
      ["echo $(sudo rm build -r -f)"] = "rm -rf",
      ["rm -fr build"] = "rm -rf",
    }) do
      fails(policy, { tools = { "ls", command } }, ": " .. rule)
    end
    local read = { kind = "read", summary = "git push" }
    passes(policy, { tools = { 'echo "git push"', "git stash push", "git", "rm -r build", read } })
    fails(policy, { tools = { { summary = "git push" } } }, ": git push")
  end)

  it("result_matches searches the answer", function()
    passes("result_matches=^(LGTM|OK){1,2}", { result = "OK, ship it" })
    fails("result_matches=^LGTM", { result = "not LGTM" }, "does not match ^LGTM")
    fails("result_matches=.*", {}, "no answer")
  end)

  it("result_json validates the whole answer", function()
    local policy = policies.result_json({ required = { "ok" }, properties = {} })
    passes(policy, { result = ' {"ok":false}\n' })
    passes("result_json", { result = "false" })
    fails(policy, { result = "{}" }, "does not fit the schema: $.ok is missing")
    fails(policy, { result = "Done." }, "not JSON: unexpected character at line 1, column 1")
    fails(policy, { result = "```json\n{}\n```" }, "without a code fence or other text")
    fails(policy, {}, "no answer")
  end)
end)

describe("agentrun.policies", function()
  it("raises at the caller's line", function()
    for call, message in pairs({
      ['only_path("a")'] = "did you mean 'only_paths'?",
      ["only_paths()"] = "expected one or more globs",
      ["only_paths({ src = 'a' })"] = "expected one or more globs",
      ['only_paths("a", "b")'] = "unexpected argument 'b'",
      ['forbid_paths("/etc")'] = "relative to the workdir",
      ['forbid_paths("a[")'] = "not a valid glob",
      ["max_diff(-1)"] = "whole number",
      ["max_diff({ line = 1 })"] = "lines and files",
      ["forbid_commands({})"] = "one or more commands",
      ['forbid_commands("a; b")'] = "not one simple command",
      ['result_matches("%d+")'] = "not a Lua pattern",
      ["result_json({ typ = 1 })"] = "#/typ: this keyword is not supported",
    }) do
      local chunk = load("local policies = ...\nlocal _ = policies." .. call, "=agentrun.lua")
      local _, problem = pcall(chunk, policies)
      assert.matches("^agentrun.lua:2: ", problem)
      assert.matches(message, problem, 1, true)
    end
  end)

  it("reads a schema through the callback", function()
    local function read_file(path)
      return path == "s.json" and '\u{FEFF}{"type":"array"}\r\n' or nil, path .. " is missing"
    end
    fails(policies.parse("result_json=s.json", read_file), { result = "{}" }, "must be an array")
    assert.same(
      { nil, "result_json: t is missing" },
      { policies.parse("result_json=t", read_file) }
    )
    passes('result_json={"type":"array","minItems":0}', { result = "[]" })
  end)

  it("explains a wrong --policy", function()
    for text, message in pairs({
      ["no-secrets"] = "^unknown policy 'no%-secrets'; did you mean 'no_secrets'%?$",
      ["default"] = "^unknown policy 'default'; the policies are forbid_commands, ",
      ["only_paths"] = "^only_paths: expected",
      ["only_paths=a,,b"] = "^only_paths: expected",
      ["no_secrets="] = "^no_secrets: nothing follows",
      ["no_changes=x"] = "^no_changes: unexpected argument",
      ["max_diff=many"] = "^max_diff: expected a whole number, not 'many'",
      ["result_json={"] = "^result_json: the schema is not JSON",
    }) do
      assert.matches(message, select(2, policies.parse(text)))
    end
  end)
end)
