-- The fixed limits that no other spec reaches: the most that passes, and one more.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local faults = require("support.faults")
local fs = require("support.fs")
local git = require("support.git")
local need = require("support.need")
local probe = require("support.probe_agent")
local shell = require("support.shell")

local KIB, MIB = 1 << 10, 1 << 20

local function padded(text, size, filler)
  local block = (filler or "\n"):rep(KIB)
  return (text .. block:rep(size // KIB + 1)):sub(1, size)
end

--- Just under a large limit, the work takes a while.
local function within(most)
  return faults.exhaustive and most or math.min(most, MIB)
end

local function file_for(flag, text, name)
  return function(size)
    return { flag .. fs.temp_file(padded(text, size, " "), name) }
  end
end

describe("a file that is named on the command line", function()
  local SERVERS, PLATFORM = '{"mcpServers":{"a":{"command":"a"}}}', '{"name":"a","config":{}}'
  -- stylua: ignore
  local cases = {
    { "--env-file", MIB, "1 MiB", file_for("--env-file=", "A=b\n#") },
    { "--mcp-config", MIB, "1 MiB", file_for("--mcp-config=", SERVERS) },
    { "--platform-config", MIB, "1 MiB", file_for("--platform-config=", PLATFORM) },
    { "--image", 20 * MIB, "20 MiB", file_for("--image=", "GIF89a") },
    { "--config", 8 * MIB, "8 MiB", file_for("--config=", "return {}", "a.lua") },
    { "--rules", 8 * MIB, "8 MiB", file_for("--rules=", "return {}", "a.lua") },
    { "a policy", 8 * MIB, "8 MiB", file_for("--policy=result_json=", "{}") },
    { "--output-schema", 100 * KIB, "100 KiB", function(size)
      return { "--output-schema", fs.temp_file(padded("{", size - 1) .. "}") }
    end },
    { "--skill", MIB, "1 MiB", function(size)
      local manifest = padded("---\nname: a\ndescription: b\n---\n", size, "x")
      return { "--skill", fs.temp_dir({ ["SKILL.md"] = manifest }) }
    end },
  }
  for _, case in ipairs(cases) do
    local what, most, words, arguments_for = table.unpack(case)
    it(("for %s may have %s"):format(what, words), function()
      fake.run({}, { "--dry-run", table.unpack(arguments_for(within(most))) }):expect(0)
      assert.matches(words, fake.run({}, arguments_for(most + 1)):expect(2).ending.detail)
    end)
  end

  it("is refused although it never ends", function()
    for _, flag in ipairs({ "--env-file", "--mcp-config", "--platform-config" }) do
      assert.matches("larger than", fake.run({}, { flag, "/dev/zero" }):expect(2).ending.detail)
    end
  end)
end)

describe("a prompt", function()
  it("may have 32 MiB, in a file or piped", function()
    local options =
      { programs = { claude = "#!/bin/sh\n" }, env = { ANTHROPIC_API_KEY = fake.KEY } }
    options.stdin = padded("", within(32 * MIB), "x")
    agentrun.run({ "claude", "--dry-run" }, options):expect(0)
    options.stdin = padded("", 32 * MIB + 1, "x")
    for _, source in ipairs({ {}, { "--prompt-file=/dev/zero" } }) do
      assert.matches(
        "32 MiB",
        agentrun.run({ "claude", source[1] }, options):expect(2).ending.detail
      )
    end
  end)
end)

describe("a variable", function()
  it("may be as long as Linux allows", function()
    local function run(size)
      return fake.run(fake.doing(), { "--env-file", fs.temp_file(padded("LONG=", size, "x")) })
    end
    run(128 * KIB - 1):expect(0)
    assert.matches("LONG", run(128 * KIB):expect(2).ending.detail)
  end)

  it("that may have been misread is pointed out by exec too", function()
    need("sandbox")
    local run = agentrun.run({ "exec", "--env-file", fs.temp_file("A=b#c\n"), "--", "true" })
    assert.matches(":1: .*#", run:expect(0).stderr)
  end)
end)

describe("a project's scripts", function()
  local function run(files, ...)
    return fake.run(fake.doing(...), {}, { cwd = fs.temp_dir(files) })
  end

  local function policy(body)
    local script = 'return { policies = { { name = "p", check = function(run) %s end } } }'
    return { ["agentrun.lua"] = script:format(body) }
  end

  it("may have 8 MiB together", function()
    local files = { ["agentrun.lua"] = "return {}", [".agentrun/a.lua"] = padded("", 4 * MIB) }
    files[".agentrun/b.json"] = padded("", 4 * MIB - #"return {}")
    run(files):expect(0)
    files[".agentrun/c.lua"] = padded("", 10)
    assert.matches("over 8 MiB", run(files):expect(2).ending.detail)
  end)

  it("may read 64 MiB at once", function()
    local function read(size)
      return run(
        policy(('return #run:exec("head -c %d /dev/zero").stdout == %d'):format(size, size))
      )
    end
    read(within(64 * MIB)):expect(0)
    assert.matches("larger than", read(64 * MIB + 1):expect(1).ending.detail)
  end)

  it("may print 1 MiB", function()
    local printed = run(policy('for _ = 1, 20 do print(("x"):rep(65535)) end return true'))
    assert.equal(MIB + 1, printed:expect(0).stderr:find("[a script has printed", 1, true))
  end)
end)

describe("a command's output", function()
  it("gets a notice for the first 100 lines that are skipped", function()
    local notices = fake.run(fake.doing("seq 200")):expect(0):all("notice", "message")
    assert.equal(100, #notices)
    assert.matches("further ones are not reported", notices[100])
  end)

  it("comes from exec in pieces if a line is over 1 MiB", function()
    need("sandbox")
    local script = "head -c 3000000 /dev/zero | tr '\\0' x"
    local texts =
      agentrun.run({ "exec", "--format=jsonl", "--", "sh", "-c", script }):all("text", "text")
    assert.same({ 3, 3000000 }, { #texts, #table.concat(texts) })
  end)
end)

describe("a sandbox", function()
  it("runs 64 commands at once", function()
    local function start_servers(count)
      local servers, answer = {}, [[read -r _; echo '{"id":1,"result":{}}'; exec sleep 600]]
      for number = 1, count do
        servers["s" .. number] = { command = "sh", args = { "-c", answer } }
      end
      return probe.run("", { "--mcp-config", fs.temp_file(cjson.encode({ mcpServers = servers })) })
    end
    start_servers(64):expect(0)
    assert.matches("at most 64 commands at once", start_servers(65):expect(1).ending.detail)
  end)

  it("hands checks a home that is up to 200 folders deep", function()
    local function run(depth)
      return fake.run(
        fake.doing(),
        { "--setup", "mkdir -p ~/" .. ("d/"):rep(depth), "--check=true" }
      )
    end
    run(200):expect(0)
    assert.matches("over 200 folders deep", run(201):expect(1).ending.detail)
  end)
end)

describe("a saved login", function()
  it("may have 8 MiB", function()
    local function run(size)
      local home = fs.temp_dir({ [".claude/.credentials.json"] = padded("{}", size) })
      return fake.run(fake.doing(), {}, { home = home })
    end
    run(within(8 * MIB)):expect(0)
    assert.matches("larger than 8 MiB", run(8 * MIB + 1):expect(2).ending.detail)
  end)
end)

describe("a session", function()
  local function save(script)
    local whole = 'mkdir "$STATE/log"; cd "$STATE/log"; ' .. script
    return probe.run(whole, { "--session-dir", fs.temp_dir() }):expect(0):all("notice", "message")
  end

  it("is not saved with over 10,000 files or 512 MiB, and a notice says where it is", function()
    assert.same({}, save(("mkdir -p %s; touch %s/a"):format(("d/"):rep(30), ("d/"):rep(30))))
    local many = save("seq 10001 | xargs touch")[1]:match("10000 files.* in (%S+);")
    assert.equal(10001, #fs.list(many .. "/log"))
    local large = save("echo talk >b; truncate -s 513M a")[1]:match("larger than.* in (%S+);")
    assert.equal("talk\n", fs.read(large .. "/log/b"))
    assert.is_true(fs.exists(large .. "/log/a"))
  end)

  it("that is too large stays only for as long as its run's record", function()
    local options = { home = fs.temp_dir(), env = { TMPDIR = fs.temp_dir() } }
    local run = probe.run('mkdir "$STATE/log"; truncate -s 513M "$STATE/log/a"', {}, options)
    local kept = run:expect(0).stderr:match("larger than.* in (%S+);")
    probe.run("true", {}, options):expect(0)
    assert.is_true(fs.exists(kept))
    assert(os.rename(options.home .. "/.local/state/agentrun", options.home .. "/gone"))
    probe.run("true", {}, options):expect(0)
    assert.is_false(fs.exists(kept))
  end)
end)

describe("in a repository", function()
  local function hooks_are_protected(cwd)
    local run = fake.run(fake.doing("echo x >tools/pre-commit"), {}, { cwd = cwd })
    return run.code == 0 and #run:first("changes").files == 0, run
  end

  it("a configuration over 1 MiB is refused, not passed over", function()
    local cwd = git.repository({ ["tools/pre-commit"] = "" })
    local config = fs.read(cwd .. "/.git/config") .. "[core]\nhooksPath = tools\n#"
    fs.write(cwd .. "/.git/config", padded(config, MIB, "x"))
    assert.is_true((hooks_are_protected(cwd)))
    fs.write(cwd .. "/.git/config", padded(config, MIB + 1, "x"))
    fake.assert_rejected(
      select(2, hooks_are_protected(cwd)),
      "setup",
      "config: it is larger than 1 MiB"
    )
  end)

  it("included configurations are followed ten deep, and refused if they multiply", function()
    local cwd = git.repository({ ["tools/pre-commit"] = "" })
    git.run(cwd, "config", "include.path", "1")
    local function include(times)
      for number = 1, 9 do
        fs.write(
          cwd .. "/.git/" .. number,
          ("[include]\npath = %d\n"):format(number + 1):rep(times)
        )
      end
    end
    fs.write(cwd .. "/.git/10", "[core]\nhooksPath = tools\n")
    include(1)
    assert.is_true((hooks_are_protected(cwd)))
    include(9)
    fake.assert_rejected(select(2, hooks_are_protected(cwd)), "setup", "includes are too many")
  end)

  it("a new folder of submodules that is over 64 deep fails the run", function()
    local function make(depth)
      local steps = fake.doing("mkdir -p .git/modules/" .. ("d/"):rep(depth))
      return fake.run(steps, {}, { cwd = git.repository() })
    end
    make(63):expect(0)
    assert.equal("protected", make(64):expect(1).ending.reason)
  end)

  it("an index that grows over 1 GiB is not brought back, and refused from the start", function()
    local cwd = git.repository({ a = "" })
    local run = fake.run(fake.doing("truncate -s 1025M .git/index"), {}, { cwd = cwd })
    assert.matches("more than 1 GiB", run:expect(1).ending.detail, 1, true)
    shell.run("truncate", "-s", "1025M", cwd .. "/.git/index")
    assert.equal("setup", fake.run(fake.doing(), {}, { cwd = cwd }):expect(2).ending.reason)
  end)

  it("--config-ref reads up to 2,000 files", function()
    local files = { ["agentrun.lua"] = "return {}" }
    for number = 1, 2000 do
      files[(".agentrun/%d.lua"):format(number)] = ""
    end
    local cwd = git.repository(files)
    fake.run({}, { "--config-ref=HEAD", "--dry-run" }, { cwd = cwd }):expect(0)
    git.commit(cwd, { [".agentrun/last.lua"] = "" })
    fake.assert_rejected(
      fake.run({}, { "--config-ref=HEAD" }, { cwd = cwd }),
      "config",
      "2000 files"
    )
  end)
end)

describe("the history", function()
  it("keeps 1,000 runs", function()
    local home = fs.temp_dir()
    local runs, today =
      home .. "/.local/state/agentrun/runs", os.date("!%Y%m%d-%H%M%S", os.time() - 9)
    for number = 1, 1001 do
      fs.mkdir(("%s/%s-%06x"):format(runs, today, number))
    end
    fake.run(fake.doing(), {}, { home = home }):expect(0)
    assert.equal(1000, #fs.list(runs))
  end)
end)

describe("a conversation", function()
  it("takes 1,000 prompts that wait", function()
    local talker = require("support.talker")
    local job = require("support.conversation").start({ "talker" }, talker.options())
    job:say('say("Busy.") wait()')
    job:next("text_delta")
    job:send(('{"type":"prompt","text":"--"}\n'):rep(1001))
    local refusal = job:next("error")
    assert.same({ "too_many_prompts", 1002 }, { refusal.code, refusal.line })
  end)
end)
