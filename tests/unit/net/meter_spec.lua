local async = require("agentrun.base.async")
local fs = require("support.fs")
local json = require("agentrun.core.json")
local net = require("support.net")
local shell = require("support.shell")
local sockets = require("support.net_socket")

local STREAM_HEAD =
  "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"

local function chunk(text)
  return ("%x\r\n%s\r\n"):format(#text, text)
end

local function head_with(coding)
  return (STREAM_HEAD:gsub("\r\n", "\r\nContent-Encoding: " .. coding .. "\r\n", 1))
end

-- By the zstd program, or by a function of Node's zlib.
local function pack(packer, text)
  local file = fs.temp_file(text)
  if packer == "zstd" then
    return net.run({ "zstd", "-c", file }).stdout
  end
  local script = "process.stdout.write(zlib.%s(fs.readFileSync(process.argv[1])))"
  return net.run({ "node", "-e", script:format(packer), file }).stdout
end

local function start(handler, options)
  local server = net.http_server(handler)
  local url = "http://127.0.0.1:" .. server.port
  local route = { name = "model", url = url, paths = { "/" }, placeholder = "placeholder" }
  local rig = net.start({ reach = "any", routes = { route } })
  rig.proxy:meter("model", options or {})
  rig.server, rig.route_port = server, rig:open("listen_route", "model")
  return rig
end

local function post(rig, target, body, ...)
  local head = { ("POST %s HTTP/1.1"):format(target), "Host: 127.0.0.1", "x-api-key: placeholder" }
  table.move({ ... }, 1, select("#", ...), #head + 1, head)
  return sockets.connect(rig.route_port):request(head, body)
end

local function ended_call(rig)
  return sockets.wait_until("the call's end", function()
    local event = rig.events[#rig.events]
    return event and event.has_ended and event
  end)
end

local function counts(input, output, cache_read, cache_write)
  return {
    input_tokens = input,
    output_tokens = output,
    cache_read_tokens = cache_read,
    cache_write_tokens = cache_write,
  }
end

-- The report of a plain response, or of a list of events that arrive a byte at a time.
local function read(response)
  local rig = start(function(peer)
    if type(response) == "string" then
      return peer:respond(response)
    end
    local text = "event: e\r\ndata: " .. table.concat(response, "\r\n\r\ndata: ") .. "\r\n\r\n"
    peer:send(STREAM_HEAD .. text:gsub(".", chunk) .. chunk(""))
  end)
  assert.equal(200, post(rig, "/call", "{}").status)
  return ended_call(rig)
end

local ANTHROPIC = [[{"model":"m","stop_reason":"end_turn","usage":{"input_tokens":10,
  "cache_read_input_tokens":30,"cache_creation_input_tokens":40,"output_tokens":20}}]]
local RESPONSES = '{"model":"m","status":"completed","usage":{"input_tokens":40,'
  .. '"input_tokens_details":{"cached_tokens":30},"output_tokens":20,'
  .. '"output_tokens_details":{"reasoning_tokens":5},"total_tokens":60}}'
local CHAT_USAGE = '"usage":{"prompt_tokens":40,"completion_tokens":20,'
  .. '"prompt_tokens_details":{"cached_tokens":30}}'
local GEMINI_FIRST = '{"usageMetadata":{"promptTokenCount":40,"candidatesTokenCount":2}}'
local GEMINI = '{"candidates":[{"finishReason":"STOP"}],"modelVersion":"m","usageMetadata":'
  .. '{"promptTokenCount":40,"cachedContentTokenCount":30,"candidatesTokenCount":15,'
  .. '"thoughtsTokenCount":5}}'

describe("a metered route", function()
  for name, response in pairs({
    ["a message"] = ANTHROPIC,
    ["a streamed message"] = {
      '{"message":{"model":"m","stop_reason":null,"usage":{"input_tokens":10,"output_tokens":1,'
        .. '"cache_read_input_tokens":30,"cache_creation_input_tokens":40}}}',
      '{"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":20}}',
    },
    ["a response"] = RESPONSES,
    ["a streamed response"] = { '{"response":{"usage":null}}', '{"response":' .. RESPONSES .. "}" },
    ["a completion"] = '{"model":"m","choices":[{"finish_reason":"stop"}],' .. CHAT_USAGE .. "}",
    ["a streamed completion"] = {
      '{"model":"m","choices":[{"delta":{"content":"cut',
      '{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":null}',
      '{"choices":[],' .. CHAT_USAGE .. "}",
      "[DONE]",
    },
    ["generated content"] = GEMINI,
    ["generated content in an array"] = ("[%s,\n\n%s]"):format(GEMINI_FIRST, GEMINI),
    ["streamed content"] = { GEMINI_FIRST, '{"response":' .. GEMINI .. "}" },
  }) do
    it("counts " .. name, function()
      local call = read(response)
      assert.same(counts(10, 20, 30, name:find("message") and 40 or 0), call.counts)
      assert.same({ "m", true, true }, { call.model, call.is_finished, call.is_whole })
    end)
  end

  it("takes nothing that the model wrote for a count", function()
    local forged = { model = "free", stop_reason = "end", usage = { output_tokens = 7 } }
    local call = read(json.encode({
      model = "m",
      content = { { input = forged }, { text = json.encode(forged) } },
      metadata = { usage = forged.usage },
    }))
    assert.same({ "m", false }, { call.model, call.is_finished })
    assert.is_nil(call.counts)
    assert.equal(#json.encode(forged), call.text_bytes)
  end)

  it("reports counts, and passes bytes on, before the response has ended", function()
    local event = 'data: {"message":{"usage":{"input_tokens":9}}}\n\n'
    local rig = start(function(peer)
      peer:send(STREAM_HEAD .. chunk(event))
      async.future():await()
    end)
    local client = sockets.connect(rig.route_port)
    client:send("POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nx-api-key: placeholder\r\n\r\n")
    client:receive_head()
    assert.equal(event, client:receive_chunk())
    local call = rig.events[#rig.events]
    assert.same({ counts(9, 0, 0, 0), false }, { call.counts, call.has_ended })
  end)

  it("takes a response that it cannot decode for finished, and measures its request", function()
    for _, coding in ipairs({ "gzip", "compress" }) do
      local rig = start(function(peer)
        peer:send(head_with(coding) .. chunk("xyz") .. chunk(""))
      end)
      assert.equal("xyz", post(rig, "/call", "{}").body)
      assert.equal(2, ended_call(rig).request_bytes)
      assert.same({ true }, { ended_call(rig).is_finished, ended_call(rig).counts })
    end
  end)

  for coding, packer in pairs({
    gzip = "gzipSync",
    deflate = "deflateSync",
    Deflate = "deflateRawSync",
    br = "brotliCompressSync",
    zstd = "zstd",
  }) do
    it("counts a stream that is packed by " .. packer .. ", and passes it on as it is", function()
      local packed = pack(packer, (": padding\n\n"):rep(20000) .. "data: " .. RESPONSES .. "\n\n")
      for _, strict in ipairs({ true, false }) do
        local rig = start(function(peer)
          peer:send(head_with(coding) .. packed:gsub(".", chunk) .. chunk(""))
        end, { strict = strict })
        assert.equal(packed, post(rig, "/call", "{}").body)
        assert.same(counts(10, 20, 30, 0), ended_call(rig).counts)
      end
    end)
  end

  it("stops decoding after 256 MiB", function()
    local padding = pack("zstd", (" "):rep(1 << 20))
    for mebibytes, is_counted in pairs({ [2] = true, [257] = false }) do
      local packed = padding:rep(mebibytes) .. pack("zstd", RESPONSES)
      local rig = start(function(peer)
        peer:send(head_with("zstd") .. chunk(packed) .. chunk(""))
      end)
      assert.equal(packed, post(rig, "/call", "{}").body)
      assert.equal(is_counted, ended_call(rig).counts ~= nil)
    end
  end)

  it("takes out of Accept-Encoding only what it cannot read", function()
    for offered, sent in pairs({
      ["gzip,deflate , BR;q=0.5,zstd"] = "gzip,deflate , BR;q=0.5,zstd",
      ["compress, gzip;q=0.5, *, br"] = "gzip;q=0.5, br",
      ["dcb"] = "identity",
    }) do
      local rig = start()
      post(rig, "/call", "{}", "Accept-Encoding: " .. offered)
      post(rig, "/call", "{}")
      assert.equal(sent, rig.server.requests[1].headers["accept-encoding"])
      assert.is_nil(rig.server.requests[2].headers["accept-encoding"])
    end
  end)

  for response, reason in pairs({
    ['{"delta":{"stop_reason":"refusal"}}'] = "refusal",
    ['{"choices":[{"finish_reason":"content_filter"}]}'] = "content_filter",
    ['{"response":{"incomplete_details":{"reason":"content_filter"}}}'] = "content_filter",
    ['{"candidates":[{"finishReason":"SAFETY"}]}'] = "SAFETY",
    ['{"stop_reason":"tool_use","content":[{"input":{"reason":"refusal"}}]}'] = "tool_use",
  }) do
    it("finds why the model stopped in " .. response, function()
      assert.equal(reason, read(response).stop_reason)
    end)
  end

  for response, called in pairs({
    ['{"content_block":{"type":"tool_use","name":"a"}}'] = "a",
    ['{"content":[{"name":"a","input":{"name":"b"}}]}'] = "a",
    ['{"item":{"name":"a"}}'] = "a",
    ['{"response":{"tools":[{"name":"b","tools":[{"name":"c"}]}],"output":[{"name":"a"}]}}'] = "a",
    ['{"choices":[{"delta":{"tool_calls":[{"function":{"name":"a"}}]}}]}'] = "a",
    ['{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a"}}]}}]}'] = "a",
    ['{"name":"b"}'] = "",
  }) do
    it("names the tools that are called in " .. response, function()
      local rig, names = start(function(peer)
        peer:respond(response)
      end), ""
      post(rig, "/call", "{}")
      ended_call(rig)
      for _, event in ipairs(rig.events) do
        names = names .. (event.tool or "")
      end
      assert.equal(called, names)
    end)
  end

  it("can refuse turns alone", function()
    local rig = start(nil, { side_headers = { "x-helper" } })
    rig.proxy:refuse_calls("model", "no more", true)
    assert.matches("no more", post(rig, "/call", "{}").body)
    assert.equal(200, post(rig, "/call", "{}", "X-Helper: 1").status)
    assert.is_false(ended_call(rig).is_turn)
    rig.proxy:refuse_calls("model", nil)
    assert.equal(200, post(rig, "/call", "{}").status)
    assert.is_true(ended_call(rig).is_turn)
  end)
end)

describe("a strict route", function()
  local SILENT = '{"stream_options" : {"include_usage":false}, "stream":true,"n":[1]}'
  local AMENDED = '{"stream":true,"n":[1],"stream_options":{"include_usage":true}}'

  it("makes a streamed completion include its usage, and changes no other request", function()
    local rig, lenient = start(nil, { strict = true }), start()
    local packed = fs.temp_file(SILENT)
    shell.run("gzip", packed)
    post(rig, "/chat/Completion%73", SILENT)
    post(rig, "/chat/completions", fs.read(packed .. ".gz"), "Content-Encoding: gzip")
    post(rig, "/messages", SILENT)
    post(rig, "/chat/completions", '{"stream":false}')
    post(lenient, "/chat/completions", SILENT)
    for index, body in ipairs({ AMENDED, AMENDED, SILENT, '{"stream":false}' }) do
      assert.equal(body, rig.server.requests[index].body)
      assert.is_nil(rig.server.requests[index].headers["content-encoding"])
    end
    assert.equal(SILENT, lenient.server.requests[1].body)
  end)

  it("refuses a call whose cost would never show", function()
    for target, body in pairs({ ["/messages/batches"] = "{}", ["/r"] = '{"background":true}' }) do
      assert.matches("uncountable", post(start(nil, { strict = true }), target, body).body)
      assert.equal(200, post(start(), target, body).status)
    end
    assert.equal(200, post(start(nil, { strict = true }), "/r", '{"background":false}').status)
  end)

  for _, leave in ipairs({ "close", "reset" }) do
    for _, strict in ipairs({ true, false }) do
      local outcome = strict and "reads on" or "alone reads on"
      it(("%s after the client's %s"):format(outcome, leave), function()
        local has_left = async.future()
        local rig = start(function(peer)
          peer:send(STREAM_HEAD)
          has_left:await()
          peer:send(chunk((": padding\n\n"):rep(200000)))
          peer:send(chunk("data: " .. RESPONSES .. "\n\n") .. chunk(""))
        end, { strict = strict })
        local client = sockets.connect(rig.route_port)
        client:send("POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nx-api-key: placeholder\r\n\r\n")
        client:receive_head()
        client[leave](client)
        has_left:resolve()
        assert.same(strict and counts(10, 20, 30, 0) or nil, ended_call(rig).counts)
      end)
    end
  end
end)
