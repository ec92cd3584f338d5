-- The inspector, in Chromium.
local browser = require("support.browser")
local formats = require("support.formats")
local fs = require("support.fs")
local serve = require("support.serve")

local ENTER, TAB = browser.ENTER, browser.TAB
local ANONYMOUS = { authorization = false }

local ASK_AND_HANG = [[call("session/request_permission", { ]]
  .. [[toolCall = { toolCallId = "t", kind = "execute", title = "make" }, ]]
  .. [[options = { { optionId = "yes", kind = "allow_once" } } }) wait()]]

local function open(session, look)
  local page = browser.open(session.server.url .. "/ui/#token=" .. serve.token, look)
  page:click(("#sidebar a[href$='/%s']"):format(session.id))
  page:see(".heading .state")
  return page
end

local function say(page, prompt)
  page:type(".composer textarea", prompt)
  page:click(".composer button", "Send")
end

describe("the inspector's files", function()
  it("need no token, and forbid other origins and framing", function()
    local server = serve.start()
    assert.equal("ui/", server:call("GET", "/", nil, ANONYMOUS).headers.location)
    local index = server:call("GET", "/ui/", nil, ANONYMOUS)
    assert.matches(
      "^default%-src 'none';.*frame%-ancestors 'none'",
      index.headers["content-security-policy"]
    )
    assert.not_matches("unsafe", index.headers["content-security-policy"])
    assert.matches("trusted%-types 'none'", index.headers["content-security-policy"])
    local shared = fs.read(fs.root .. "/lua/agentrun/report/formats/html/page.css")
    assert.equal(shared, server:ok("GET", "/ui/page.css", nil, ANONYMOUS))
    for _, name in ipairs({ "none.js", "..%2Frouter.js", "app.lua" }) do
      assert.equal(404, server:refusal("GET", "/ui/" .. name))
    end
  end)
end)

describe("the inspector's views", function()
  it("are the report's own, of a check or a run's end, for whoever has the token", function()
    local session = serve.talking({ "--check", "echo '<i>'; false" }):create("s")
    session:turn('io.open("note", "w"):write("<b>"):close() say("Done.")')
    session:post("/finish")
    local events, at = session:get("/run/events").events, {}
    for _, event in ipairs(events) do
      at[event.type] = event.sequence
    end
    local report = formats.render("html", events, { diff = session:get("/patch") })
    local ending = ("/view?event=%d&run=%d"):format(at["end"], at.start)
    local changes, verdict = session:get(ending):match("(<h2>Changes.*)</section>(.*)</body>")
    local output = session:get(("/view?event=%d"):format(at.check)):match("<body>(.*)</body>")
    assert.matches("&lt;b&gt;.*&lt;i&gt;", changes .. output)
    for _, part in ipairs({ changes, output, (verdict:match('<dl class="answers">.*')) }) do
      assert.truthy(report:find(part, 1, true), part)
    end

    assert.truthy(session.server:ok("GET", "/openapi.json").paths["/v1/sessions/{id}/view"].get)
    assert.equal(401, session.server:refusal("GET", session.path .. ending, nil, ANONYMOUS))
    for _, query in ipairs({ "", "event=1", "event=999", "run=999&event=" .. at["end"] }) do
      assert.equal(404, session.server:refusal("GET", session.path .. "/view?" .. query))
    end
  end)
end)

describe("the inspector", function()
  it("signs in, starts a session and replies to a permission, by keyboard alone", function()
    local server = serve.talking()
    local page = browser.open(server.url)
    page:see(".sign-in")
    page:press("wrong" .. ENTER)
    page:see(".sign-in", "not this server's token")
    page:press(serve.token .. ENTER)
    page:see("select", "talker")
    page:press('say("The reply is " .. ask("make deploy"))' .. ENTER)

    page:see(".request", "make deploy")
    page:see("#sidebar .state", "Needs you")
    assert.equal("Prompt", page:eval("return document.activeElement.ariaLabel"))
    page:await("the focus on Allow once", function()
      page:press(TAB)
      return page:eval("return document.activeElement.textContent") == "Allow once"
    end)
    page:press(ENTER)
    page:see(".said", "The reply is yes")
    page:miss(".request")

    page:click("#sign-out")
    page:see(".sign-in")
    assert.equal(0, page:eval("return sessionStorage.length"))
  end)

  it("forgets typed text when another tab signs out", function()
    local page = open(serve.talking():create("s"))
    page:type("[aria-label=Prompt]", "unsent")
    assert.matches("unsent", page:eval("return JSON.stringify(sessionStorage)"))
    page:eval("new BroadcastChannel('agentrun').postMessage({ hasSignedOut: true })")
    page:see(".sign-in")
    assert.equal(0, page:eval("return sessionStorage.length"))
  end)

  it("shows an agent's text as text, also in a diff, and fits a phone", function()
    local MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
    local session = serve.talking({ "--check", "echo '<i>no</i>'; false" }):create("s")
    local page = open(session, { width = 360, height = 700, is_touch = true, is_dark = true })
    assert.not_matches("token", page:eval("return location.href"))
    session:say(([[
      local markup = %q
      io.open('<é> "odd".txt', "w"):write("first\n", markup, "\n"):close()
      say(markup .. ("w"):rep(300)) ask(markup .. "\u{202E}") say("Over.")
    ]]):format(MARKUP))
    page:see(".said.theirs", MARKUP)
    page:see(".request", MARKUP)
    assert.not_matches("\u{202E}", page:see(".request"))
    page:click("button", "Reject")
    page:see(".row.problem", "rejected")
    page:click(".heading button", "Finish")
    page:see(".verdict.bad", "check")
    page:see(".answers", '<é> "odd".txt')
    page:see(".row.check", "<i>no</i>")
    page:see(".diff ins", MARKUP)
    assert.equal(0, page:count("img, .prose :not(.verdict code), code *, pre *, .diff span *"))
    assert.is_true(page:eval([[
      return [...document.querySelectorAll("html, main, .scroller")]
        .every((element) => element.scrollWidth <= 360)
    ]]))
    assert.equal(
      "rgb(16, 17, 20)",
      page:eval("return getComputedStyle(document.body).backgroundColor")
    )

    page:click("label", "Problems")
    page:miss(".said")
    page:see(".row.check")
  end)

  it("shows that a run needs a review, and why", function()
    local session = serve.talking():create("s")
    session:turn('io.open(".envrc", "w"):close() say("Done.")')
    session:post("/finish")
    local page = open(session)
    page:see(".verdict.warn", "Needs review")
    page:see(".verdict.warn", ".envrc")
  end)

  it("offers the end of a message that it has shortened", function()
    local session = serve.talking():create("s")
    session:turn('say(("word "):rep(20000) .. "<b>" .. "last")')
    local page = open(session)
    page:click(".said button", "Show 7 more characters")
    page:see(".said", "word <b>last")
    page:miss(".said button")
  end)

  it("shows output that was asked for while the server was away, once it is back", function()
    local server = serve.talking({ "--check", "echo all is well" })
    local session = server:create("s")
    session:turn('say("Done.")')
    session:post("/finish")
    local page = open(session)
    page:see(".verdict")
    server.job:stop()
    page:click(".row.check summary")
    page:see(".check .body", "cannot be reached")
    server:restart()
    page:see(".check pre", "all is well")
  end)

  it(
    "calls an interrupted command cut off, whatever the runtime says, as the report does",
    function()
      local COMMAND = [[
      local call = { sessionUpdate = "tool_call", toolCallId = %q, status = "in_progress" }
      call.title = call.toolCallId
      update(call) %s call.status = %q update(call) return "cancelled"
    ]]
      local session = serve.talking():create("s")
      local page = open(session)
      for _, status in ipairs({ "failed", "completed" }) do
        session:say(COMMAND:format("it " .. status, "wait()", status))
        page:see(".row.tool:has(.spinner)", "it " .. status)
        page:click("button", "Interrupt")
        assert.matches("cut off", page:see(".row.tool.problem", "it " .. status))
      end
      session:say(COMMAND:format("left alone", "", "failed"), { finish = true })
      assert.matches("error", page:see(".row.tool.problem", "left alone"))

      page:see(".verdict")
      local report = formats.render("html", session:get("/run/events").events)
      assert.matches(">cut off<.*>interrupted<.*>cut off<.*>interrupted<.*>error<", report)
    end
  )

  it("queues a prompt, interrupts a turn and stops a run", function()
    local page = open(serve.talking():create("s"))
    say(page, 'say("Waiting.") wait() return "cancelled"')
    page:see(".said.theirs", "Waiting.")
    say(page, 'say("Second.") wait()')
    page:see(".queue", "Second.")
    page:click("button", "Interrupt")
    page:see(".row.problem", "interrupted")
    page:see(".said.theirs", "Second.")
    page:miss(".queue p")
    page:click("button", "Stop")
    page:see(".verdict", "Interrupted")
    page:miss("button", "Stop")
  end)

  it(
    "goes on after a killed server or a hidden tab, with each event once and the draft kept",
    function()
      local server = serve.talking()
      local page = open(server:create("s"))
      say(page, 'say("Before.") ask("true")')
      page:see(".request")
      server.job:signal("KILL")
      page:see("#offline")
      say(page, 'say("After.")')
      page:see(".toast", "cannot be reached")
      server:restart()
      page:see(".verdict", "cut off")
      page:miss(".request")
      page:miss("#offline")
      page:click(".composer button", "Send")
      page:see(".said.theirs", "After.")
      assert.equal(4, page:count(".said"))

      page:post("/window/minimize")
      page:await("the tab to be hidden", function()
        return page:eval("return document.hidden")
      end)
      server:session("s"):turn('say("Meanwhile.")')
      page:post("/window/maximize")
      page:see(".said.theirs", "Meanwhile.")
      assert.equal(6, page:count(".said"))
    end
  )

  it(
    "keeps a window on a long session, and finds a request or a run that began before it",
    function()
      local session = serve.talking():create("s")
      local page = open(session)
      session:say([[
      local function send(method, params, id)
        print(require("cjson").encode({ id = id, method = method, params = params }))
      end
      local options = { { optionId = "yes", kind = "allow_once" } }
      local tool = { toolCallId = "a", title = "early" }
      send("session/request_permission", { toolCall = tool, options = options }, 0)
      for step = 1, 3000 do
        local update = { sessionUpdate = "tool_call", status = "completed" }
        update.toolCallId, update.title = "t" .. step, "step " .. step
        send("session/update", { sessionId = "s", update = update })
      end
      io.open("note", "w"):write("from the first run"):close()
      io.flush() wait() say("Over.")
    ]])
      page:see(".row:last-child:not(:has(.spinner))", "step 3000")
      assert.is_true(page:count(".row") <= 2501)

      page:post("/refresh")
      page:see(".request", "early")
      page:see(".row:last-child", "step 3000")
      assert.equal(500, page:count(".row"))
      page:click("button", "Show earlier")
      page:see(".row:first-child", "step 2001")
      assert.equal(1000, page:count(".row"))
      page:see(".tally", "+")
      page:click("button", "Jump to the start")
      page:see(".said.mine")
      assert.not_matches("+", page:see(".tally", "3,00"), 1, true)
      page:click("button", "Allow once")
      page:see(".said.theirs", "Over.")

      session:post("/finish")
      session:turn('say("Again.")')
      session:post("/finish")
      page:post("/refresh")
      page:see(".diff ins", "from the first run")
    end
  )

  it("marks what never ran or was cut off, and imports into the session's own folder", function()
    local server = serve.talking()
    fs.write(server.root .. "/site/agentrun.lua", fs.read(server.root .. "/agentrun.lua"))
    local session = server:create("s", { directory = "site" })
    local page = open(session)
    say(page, ASK_AND_HANG)
    page:see(".row.tool", "waits for you")
    page:click(".heading button", "Stop")
    page:see(".row.tool.problem", "never ran")
    page:see(".verdict")
    say(page, ASK_AND_HANG)
    page:click("button", "Allow once")
    page:see(".row.tool", "allowed")
    page:click(".heading button", "Stop")
    page:see(".row.tool.problem", "cut off")

    local file = fs.temp_file(session:get("/export"))
    page:click("a", "New session")
    page:see("form.start")
    page:upload("[type=file]", file)
    assert.matches("/site$", page:see(".heading .meta"))
  end)

  it("exports, imports, terminates and deletes a session, without a token", function()
    local server = serve.talking({ "--no-token" })
    server:create("s", { title = "Kept" }):turn('say("Remember me.")')
    local page = browser.open(server.url .. "/ui/#/sessions/s")
    local function choose(action)
      page:click("[aria-label=More]")
      page:click(".menu button", action)
    end
    choose("Export")
    local file = page:downloaded("s.jsonl")
    choose("Terminate")
    page:click("dialog button", "Terminate")
    page:see(".composer textarea:read-only")
    choose("Delete")
    page:click("dialog button", "Cancel")
    assert.equal("Kept", server:session("s"):get().title)
    choose("Delete")
    page:click("dialog button", "Delete")
    page:see("#sidebar", "No sessions yet")

    page:upload("[type=file]", file)
    page:see(".said.theirs", "Remember me.")
    page:go(server.url .. "/ui/#/sessions/s")
    page:see(".blank", "no such session")
  end)
end)
