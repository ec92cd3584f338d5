-- What is typed into the inspector: it is never lost, runs once, and can be found again.
local browser = require("support.browser")
local fs = require("support.fs")
local serve = require("support.serve")
local tables = require("agentrun.base.tables")

describe("the server", function()
  it("finds a session by words of any prompt, and lets its model be corrected", function()
    local server = serve.talking()
    server:create("other")
    local session = server:create("s", { model = "mistyped" })
    session:turn('say("One.")\n-- Apples')
    session:turn('say("Two.") -- pears')
    local function found(words)
      return tables.collect(
        server:ok("GET", "/v1/sessions?search=" .. words).sessions,
        function(each)
          return each.sessionId
        end
      )
    end
    assert.same({ "s" }, found("PEARS+apples"))
    assert.same({}, found("pears+plums"))
    assert.same({}, found("sequence"))
    server:ok("PUT", session.path .. "/model", { model = "right" })
    assert.equal("right", session:get().model)
    server:ok("PUT", session.path .. "/model", "{}")
    assert.is_nil(session:get().model)
  end)

  it("keeps the token that it has made", function()
    local server = serve.start({}, { env = { AGENTRUN_TOKEN = "" } })
    local token = assert(server.job:stderr():match("the token is (%x+)"))
    server:restart():ok("GET", "/v1/sessions", nil, { authorization = "Bearer " .. token })
    assert.equal(401, server:refusal("GET", "/v1/sessions"))
  end)

  it("takes ~ for the home, within its roots", function()
    local home = fs.temp_dir()
    fs.write(home .. "/src/note", "")
    local server = serve.talking({ "--root", home .. "/src" }, nil, { home = home })
    assert.equal(
      403,
      server:refusal("POST", "/v1/sessions/t", { agent = "talker", directory = "~" })
    )
    local _, _, detail =
      server:refusal("POST", "/v1/sessions/s", { agent = "talker", directory = "~/src/none" })
    assert.equal(home .. "/src/none is not a folder; create it first", detail)
  end)
end)

describe("the inspector", function()
  it("keeps typed text through a reload, a lost reply, Stop and a deletion", function()
    local server = serve.talking()
    local url = server.url .. "/ui/"
    local page = browser.open(url .. "#token=" .. serve.token)
    local function await_text(selector, text)
      page:await(selector .. " to hold " .. text, function()
        return page:eval("return document.querySelector(arguments[0])?.value", selector) == text
      end)
    end
    page:type("[name=prompt]", 'say(ask("make")) wait()')
    page:type("[name=directory]", " ")
    page:post("/refresh")
    await_text("[name=prompt]", 'say(ask("make")) wait()')
    page:see("select", "talker")
    page:click("button", "Start session")

    page:see(".request")
    page:look({ width = 320, height = 568, is_touch = true, is_dark = true })
    assert.is_true(page:eval("return document.querySelector('.scroller').clientHeight") > 100)
    assert.equal(320, page:eval("return document.documentElement.scrollWidth"))
    page:look({})
    local newer = server:create("newer")
    page:see("#sidebar li:last-child", "newer")
    server:ok("DELETE", newer.path)
    page:type(".request input", "Not now" .. browser.ENTER)
    page:miss(".request")

    page:eval([[
      const { fetch } = window;
      window.fetch = async (url, options) => {
        const response = await fetch(url, options);
        if (!url.endsWith("/messages")) return response;
        window.fetch = fetch;
        throw new TypeError("lost");
      };
    ]])
    page:type(".composer textarea", "say(2)" .. browser.ENTER)
    page:see(".toast", "cannot be reached")
    page:click(".composer button", "Send")
    page:see(".queue", "say(2)")
    page:post("/refresh")
    page:see(".queue", "say(2)")
    page:click("button", "Stop")
    await_text(".composer textarea", "say(2)")
    page:see(".returned")
    local session = server:session(server:ok("GET", "/v1/sessions").sessions[1].sessionId)
    assert.equal(1, #tables.collect(session:get("/run/events").events, function(event)
      return event.code == "not_delivered"
    end))

    page:click("[aria-label=More]")
    page:click(".menu button", "Change the model")
    page:type("dialog input", "other" .. browser.ENTER)
    page:see(".heading", "other")
    page:type("[type=search]", "plums")
    page:see("#sidebar", "No session matches")

    fs.write(server.root .. "/agentrun.lua", "return {")
    page:click(".composer button", "Send")
    page:see(".verdict", "Rejected")
    page:see(".returned")
    await_text(".composer textarea", "say(2)")

    server:ok("DELETE", session.path)
    page:see(".unsent", "say(2)")

    page:post("/window", { handle = page:post("/window/new", { type = "tab" }).handle })
    page:go(url)
    page:see("#sidebar", "No sessions yet")
  end)
end)
