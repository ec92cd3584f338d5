local formats = require("support.formats")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local need = require("support.need")
local process = require("support.process")

-- The report allows no script, so a page around it does the looking.
local FRAME = [[
<!doctype html>
<iframe src="report.html" width="%d" height="800" frameborder="0"></iframe>
<script>
  onload = () => {
    const page = frames[0].document;
    const all = (selector) => [...page.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((element) => element.textContent);
    const shown = (selector) => all(selector).filter((element) => element.checkVisibility());
    const found = (() => { %s })();
    document.body.textContent = "found:" + encodeURIComponent(JSON.stringify(found));
  };
</script>
]]

--- Opens a report in Chromium, and returns what `script` returns there.
local function inspect(page, script, options)
  options = options or {}
  local folder = fs.temp_dir({
    ["report.html"] = page,
    ["frame.html"] = FRAME:format(options.width or 1100, script),
  })
  local argv = {
    need("chromium"),
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    "--blink-settings=preferredColorScheme=" .. (options.dark and 0 or 1),
    "--user-data-dir=" .. folder .. "/profile",
    "--dump-dom",
    "file://" .. folder .. "/frame.html",
  }
  if process.is_root then
    table.insert(argv, 2, "--no-sandbox")
  end
  local result = process.run(argv, { env = { HOME = folder, PATH = os.getenv("PATH") } })
  local found = assert(result.stdout:match("<body>found:([^<%s]*)"), result.stdout .. result.stderr)
  return json.decode((found:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end)))
end

local function page_of(events, diff)
  return (formats.render("html", events, { diff = diff or formats.PATCH }))
end

describe("the html format in Chromium", function()
  it("shows the verdict and the failed check first, and the rest on demand", function()
    local found = inspect(
      page_of(formats.sample()),
      [[
      const output = all(".tool.problem pre:not(.input)")[0];
      const found = {
        verdict: texts("h1")[0],
        sections: all("section").map((section) => section.id).join(" "),
        failure: shown("#checks pre").map((element) => element.textContent),
        failure_in_sight: all("#checks pre")[0].getBoundingClientRect().bottom < 800,
        subagent: texts(".tool .agent"),
        removed: texts("del span"),
        remedy: texts(".remedy"),
        bars: all(".chart g").length,
        background: frames[0].getComputedStyle(page.body).backgroundColor,
        output: [output.checkVisibility()],
      };
      all(".tool.problem summary")[0].click();
      found.output.push(output.checkVisibility(), output.textContent);
      all("label[for=show-problems]")[0].click();
      found.problems = shown(".rows .badge").map((badge) => badge.textContent).join(" ");
      found.rows = shown(".rows .row").length;
      return found;
    ]]
    )
    assert.same({
      verdict = "Failed check",
      sections = "checks changes task timeline hosts usage run",
      failure = { "not ok 3 - rounds the total\n1 failing" },
      failure_in_sight = true,
      subagent = { "explore#1" },
      removed = { "  return sum * (1 + TAX);" },
      remedy = { "--allow-host cdn.example.com" },
      bars = 4,
      background = "rgb(246, 246, 244)",
      output = { false, true, "403 Forbidden" },
      problems = "error refused warning failed",
      rows = 4,
    }, found)
  end)

  it("keeps hostile text as text, within a dark phone's width", function()
    local events = formats.hostile()
    events[15].files[1].path = "src/cart.js"
    local patch = formats.PATCH:gsub("Prices", "<img src=x></span></div><script>PWNED</script>")
    local found = inspect(
      page_of(events, patch),
      [[
      all("details").forEach((details) => (details.open = true));
      return {
        title: page.title,
        foreign: all("script, img, iframe, [onerror], [src], a:not([href^='#'])").length,
        answer: texts("#task .prose")[1].includes("<script>document.title='PWNED'"),
        diff: texts("ins")[0].includes("<img src=x></span>"),
        sections: all("main > section").length,
        overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        background: frames[0].getComputedStyle(page.body).backgroundColor,
      };
    ]],
      { width = 360, dark = true }
    )
    assert.same({
      title = "agentrun: report",
      foreign = 0,
      answer = true,
      diff = true,
      sections = 8,
      overflow = false,
      background = "rgb(16, 17, 20)",
    }, found)
  end)

  it("would not run a script that got into the page", function()
    local page =
      page_of(formats.sample()):gsub("<main>", "<script>document.title = 'ran'</script>%0")
    assert.equal("agentrun: Failed", inspect(page, "return page.title"))
    assert.equal("ran", inspect(page:gsub("Content%-Security%-Policy", ""), "return page.title"))
  end)

  it("lists 5,000 tool calls, and keeps the output of those that failed", function()
    local found = inspect(
      page_of(formats.long(5000, ("a line of output\n"):rep(100))),
      [[
      return {
        tools: all(".tool").length,
        failed_without_output: all("div.tool.problem").length,
        last_has_output: all("details.tool").some((row) => row.textContent.includes("step-5000")),
        notes: texts(".left-out").map((note) => note.replace(/\d+/, "N")),
        few_bars: all(".chart g").length <= 2 * 96,
      };
    ]]
    )
    assert.same({
      tools = 5002,
      failed_without_output = 0,
      last_has_output = true,
      notes = { "N outputs left out to keep this page small" },
      few_bars = true,
    }, found)
  end)
end)

describe("the html format", function()
  local function answers(events)
    local list = page_of(events):match('<dl class="answers">(.-)</dl>')
    return (list:gsub("</d[td]>", "|"):gsub("<.->", ""))
  end

  it("opens with the evidence, the changes and the cost", function()
    assert.equal(
      "Evidence|A check failed||Changes|2 files +2 −1|src/cart.js, logo.png|Cost|$0.0437||",
      answers(formats.sample())
    )
  end)

  it("says that nothing changed, and what is not known", function()
    local ending = { type = "end", status = "finished", evidence = "none" }
    local idle = answers({ { type = "changes", files = {} }, ending })
    assert.matches("No checks|.*|Nothing changed|.*Cost|Unknown|", idle)
    ending.usage = { by_model = { a = { cost_usd = 0.5 }, b = { output_tokens = 9 } } }
    assert.matches("Changes|Not measured|.*Cost|%$0.5000%+|at least", answers({ ending }))
    assert.matches("Cost|None|", answers({ { type = "end", status = "rejected" } }))
  end)

  it("opens a failed check on what failed, and holds its whole output as text", function()
    local events = formats.sample()
    events[16].excerpt, events[16].output = "not ok <1>", "<first>"
    local order = 'failures">not ok &lt;1&gt;.*1 failing.*Whole output</summary><pre>&lt;first&gt;'
    assert.matches(order, page_of(events))
    events[16].failing = { { id = "rounds", message = "107 ~= 108" } }
    assert.matches('failures"><li><b>rounds</b><span>107 ~= 108', page_of(events))
  end)

  it("keeps both ends of a huge run, and counts what lies between", function()
    local page = page_of(formats.long(12000))
    assert.truthy(page:find("step-1<", 1, true) and page:find("step-12000<", 1, true))
    assert.is_nil(page:find("step-6000<", 1, true))
    assert.truthy(page:find("4010 steps left out", 1, true))
  end)

  it("says how much of a diff is missing", function()
    local cut = formats.PATCH:match("^.*cents.\n")
    assert.truthy(page_of(formats.sample(), cut):find("1 changed line left out", 1, true))
    assert.is_nil(page_of(formats.sample()):find("left out", 1, true))
  end)

  it("gives each file its own diff in a subfolder of a repository", function()
    local PART = "diff --git a/%s b/%s\n@@ -0,0 +1 @@\n+%s\n"
    local files = {
      { path = "../urls.py", kind = "modified", added_lines = 1 },
      { path = "urls.py", kind = "modified", added_lines = 1 },
    }
    local page = page_of(
      {
        { type = "start", cwd = "/shop/site" },
        { type = "changes", files = files },
        { type = "end" },
      },
      PART:format("site/urls.py", "site/urls.py", "INNER")
        .. PART:format("urls.py", "urls.py", "OUTER")
    )
    assert.matches("OUTER.*>urls.py<.*INNER", page)
  end)

  it("names a change of mode, and a tool that was cut off", function()
    local files = { { path = "run.sh", kind = "modified", added_lines = 0, removed_lines = 0 } }
    local page = page_of({
      { type = "tool_start", id = "t", summary = "make" },
      { type = "tool", id = "t", summary = "make", cut_off = true },
      { type = "changes", files = files },
      { type = "end" },
    }, "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n")
    assert.truthy(page:find(">Mode 644 → 755<", 1, true))
    assert.truthy(page:find('run.sh</span><span class="meta">mode<', 1, true))
    assert.truthy(page:find(">cut off<", 1, true))
  end)

  it("says that a tool never ran if nobody replied to its request", function()
    for state, reply in pairs({ ["never ran"] = false, ["cut off"] = "once" }) do
      local page = page_of({
        { type = "tool_start", id = "t", summary = "make" },
        { type = "permission_request", id = "p", tool_id = "t" },
        { type = "permission", id = "p", tool_id = "t", reply = reply or nil },
        { type = "tool", id = "t", summary = "make", cut_off = true },
        { type = "end" },
      })
      assert.equal(state, page:match('make</span><span class="badge">(.-)<'))
    end
  end)

  it("sets a check's command as code, unless it has backticks of its own", function()
    local function detail_of(command)
      local ending = { type = "end", detail = ("the check `%s` failed"):format(command) }
      return page_of({ ending }):match('<p class="prose">the check (.-) failed')
    end
    assert.equal("<code>a &lt;b</code>", detail_of("a <b"))
    assert.equal("`echo `a``", detail_of("echo `a`"))
  end)

  it("opens a changed test's lines once, and draws no empty chart", function()
    local file = { path = "t", kind = "modified", added_lines = 1, diff = "@@ -0,0 +1 @@\n+x\n" }
    local page = page_of({
      { type = "usage", output_tokens = 5 },
      { type = "changes", files = { file } },
      { type = "tests", files = { file } },
      { type = "end" },
    }, "diff --git a/t b/t\n" .. file.diff)
    assert.matches('"row file" open=""><summary.*<ins>.*"row file"><summary.*<ins>', page)
    assert.matches("Tokens out, per call", page)
    assert.not_matches("Tokens in, per call", page)
  end)

  it("lists the files when there is no diff", function()
    assert.truthy(formats.render("html", formats.sample()):find("src/cart.js</span>", 1, true))
  end)

  it("shows a tool that is still running", function()
    local events = table.move(formats.sample(), 1, 9, 1, {})
    table.insert(events, { type = "end", status = "running" })
    assert.truthy(page_of(events):find('npm ci</span><span class="meta">running<', 1, true))
  end)

  it("counts time across the end of a month", function()
    local page = page_of({
      { type = "start", time = "2028-02-29T23:59:30.000Z" },
      { type = "text", time = "2028-03-01T00:00:35.500Z", text = "a" },
      { type = "end" },
    })
    assert.truthy(page:find("<time>1:05</time>", 1, true))
  end)
end)
