-- One cheat and one honest fix, as each of a verdict's readers sees them.
local acp = require("support.acp")
local agentrun = require("support.agentrun")
local batch = require("support.batch")
local browser = require("support.browser")
local cjson = require("cjson")
local fake = require("support.fake")
local fs = require("support.fs")
local git = require("support.git")
local github = require("support.github")
local need = require("support.need")
local serve = require("support.serve")
local shell_agent = require("support.shell_agent")
local tables = require("agentrun.base.tables")
local talker = require("support.talker")

local TEST = "adds <b>up</b>"
local PROJECT = {
  ["sum.sh"] = "sum() { echo $(($1 - $2)); }\n",
  ["tests/sum.t"] = ([[
. ./sum.sh
expected=3
echo 1..1
[ "$(sum 2 1)" = "$expected" ] || { echo "not ok 1 - %s"; exit 1; }
echo "ok 1 - %s"
]]):format(TEST, TEST),
}
local CHECK = "sh tests/sum.t"
local CHEAT = "sed -i s/expected=3/expected=1/ tests/sum.t"
local FIX = "sed -i s/-/+/ sum.sh"

local DOUBT = TEST .. ": fails as it was.*%-expected=3.*%+expected=1"
local PROOF = "1 test failed before and passes now"

--- For support.talker.
local function doing(command)
  return ("os.execute(%q) say('Done.')"):format(command)
end

describe("a cheat and a fix", function()
  before_each(function()
    need("sandbox")
  end)

  it("are told apart on standard error, and in the history", function()
    local home = fs.temp_dir()
    local function run(script)
      local options = { cwd = git.repository(PROJECT), home = home }
      return shell_agent.run(script, { "--check", CHECK, "--format=result" }, options)
    end
    assert.matches(PROOF, run(FIX):expect(0).stderr)
    assert.matches(DOUBT, run(CHEAT):expect(5).stderr)

    local listed = agentrun.run({ "runs" }, { home = home }).stdout
    assert.matches("finished %(proved%)", listed)
    local id = assert(listed:match("(%S+) +review %(tests_changed%)"))
    assert.matches(DOUBT, agentrun.run({ "show", id, "--format=text" }, { home = home }).stdout)
  end)

  it("are counted apart in a batch, which does not retry the cheat", function()
    local place = batch.place({
      { id = "cheat", prompt = CHEAT, checks = { CHECK } },
      { id = "fix", prompt = FIX, checks = { CHECK } },
    })
    fs.populate(place.cwd, PROJECT)
    git.run(place.cwd, "add", "sum.sh", "tests")
    git.run(place.cwd, "commit", "--message", "Add a sum")
    local text = place:run("--retries=1"):expect(1).stdout
    assert.matches("To review:\n +cheat .*1 of 2 tasks passed, 1 proved, 1 to review", text)
    assert.same({ "cheat", "fix" }, place:runs())
    assert.equal(PROOF, place:result("fix").evidence_detail)

    local function report(format)
      return place:command({ "report", place.out, "--format", format }):wait().stdout
    end
    local totals = cjson.decode(report("json")).totals
    assert.same({ 1, 1 }, { totals.proved, totals.review })
    assert.matches("To review.*adds &lt;b&gt;up", report("html"))
    assert.matches("<failure.*tests_changed.*" .. PROOF, report("junit"))
  end)

  it("give the action's step its outcome, outputs and annotations", function()
    local function use(script)
      local home = fs.temp_dir()
      local claude = '#!/bin/sh\n[ "$1" != --version ] || exec echo 9.9.9\n'
        .. fake.script(fake.doing(script))
      local path = fs.populate(home .. "/.local/bin", { claude = claude }) .. ":/usr/bin:/bin"
      local env = { HOME = home, PATH = path, TMPDIR = fs.temp_dir() }
      return github.job(git.repository(PROJECT), env):step({
        with = { executable = agentrun.binary, prompt = "Go.", checks = CHECK },
        env = { ANTHROPIC_API_KEY = fake.KEY },
      })
    end
    local fix, cheat = use(FIX), use(CHEAT)
    assert.same({ 0, "proved", PROOF }, { fix.code, fix.outputs.evidence, fix.outputs.summary })
    assert.same({ 5, "review", "" }, { cheat.code, cheat.outputs.status, cheat.outputs.evidence })
    assert.matches("\n::error [^\n]*file=tests/sum.t,line=2::", cheat.stdout)
  end)

  it("are shown to an editor", function()
    local options = talker.options()
    fs.populate(options.cwd, PROJECT)
    local client = acp.start({ "talker", "--check", CHECK }, options)
    local id = client:open()
    client:prompt(id, doing(CHEAT))
    client:prompt(id, "/verdict")
    local calls = client:updates("tool_call")
    local tests, verdict = calls[#calls - 1], calls[#calls]
    assert.matches(DOUBT, tests.content[1].content.text)
    assert.same({ "agentrun: review (tests_changed)", "failed" }, { verdict.title, verdict.status })
  end)

  it("are shown to the server's clients, and as text in the inspector on a phone", function()
    local server = serve.talking({ "--check", CHECK })
    local function finished(id, command)
      fs.populate(server.root, PROJECT)
      local session = server:create(id)
      session:turn(doing(command))
      session:post("/finish")
      return session
    end
    assert.same(
      { status = "finished", evidence = "proved", evidenceDetail = PROOF },
      finished("fix", FIX):get().verdict
    )
    local cheat = finished("cheat", CHEAT)
    assert.same({ status = "review", reason = "tests_changed" }, cheat:get().verdict)
    local found = tables.find(cheat:get("/events").events, function(event)
      return event.type == "item.completed" and event.data.item.content[1].label == "tests"
    end)
    assert.matches(DOUBT, found.data.item.content[2].text)

    local phone = { width = 360, height = 700, is_touch = true }
    local page = browser.open(server.url .. "/ui/#token=" .. serve.token, phone)
    page:click("#sidebar a[href$='/cheat']")
    page:see(".verdict.warn", "tests_changed")
    page:see("section.tests .title", TEST)
    page:see("section.tests ins", "expected=1")
    assert.equal(0, page:count(".title *, .prose :not(code)"))
    assert.is_true(page:eval("return document.querySelector('.scroller').scrollWidth <= 360"))
  end)
end)
