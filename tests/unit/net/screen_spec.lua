local fs = require("support.fs")
local json = require("agentrun.core.json")
local net = require("support.net")
local sockets = require("support.net_socket")

local MEBIBYTE = 1 << 20
local MCP = '{"mcp_servers":[{"type":"url","url":"https://example.com"}]}'

-- A zstd frame of one block: `text` as it is, or its one byte repeated to 128 KiB.
local function zstd_frame(text, is_repeated)
  local header = is_repeated and (128 << 10) << 3 | 3 or #text << 3 | 1
  return "\x28\xb5\x2f\xfd\0\x38" .. string.pack("<I3", header) .. text
end

local function gzip(text)
  return net.run({ "gzip", "-c", fs.temp_file(text) }).stdout
end

describe("the gateway's screen", function()
  local rig, server, port

  before_each(function()
    server = net.http_server()
    local url = "http://127.0.0.1:" .. server.port
    rig = net.start({ routes = { { name = "m", url = url, paths = { "/" }, placeholder = "p" } } })
    port = rig:open("listen_route", "m")
  end)

  local function head(...)
    return { "POST / HTTP/1.1", "Host: localhost", "x-api-key: p", ... }
  end

  local function send_head(...)
    local connection = sockets.connect(port)
    connection:send(table.concat(head(...), "\r\n") .. "\r\n\r\n")
    return connection
  end

  -- "passed", or the refusal's code.
  local function judge(body, ...)
    local seen = #server.requests
    local response = sockets.connect(port):request(head(...), body)
    if response.status == 200 then
      assert.is_true(server.requests[seen + 1].body == body)
      return "passed"
    end
    assert.equal(seen, #server.requests)
    return json.decode(response.body).error.type
  end

  it("takes withheld texts out of strings, plain or compressed", function()
    rig.proxy:withhold("m", "n1234567", "[a]")
    rig.proxy:withhold("m", "12345678", "[b]")
    rig.proxy:withhold("m", '12345678\\"9', "[c]")
    rig.proxy:set_rules("public", {})
    local body = [[{"n":12345678,"a":"\"12345678\"9 \n1234567 n1234567","b":"12345678"}]]
    for coding, sent in pairs({ identity = body, gzip = gzip(body), zstd = zstd_frame(body) }) do
      sockets.connect(port):request(head("Content-Encoding: " .. coding), sent)
      local arrived = table.remove(server.requests).body
      assert.equal([[{"n":12345678,"a":"\"[c] \n1234567 [a]","b":"[b]"}]], arrived)
    end
    assert.equal("passed", judge('{"a":"1234567"}'))
    assert.equal("unreadable_body", judge("12345678 in no JSON"))
  end)

  it("refuses each way to send the vendor out, unless public hosts are allowed", function()
    local errands = [=[
      {"mcp_servers":[{"type":"url","url":"https://example.com"}]}
      {"tools":[{"name":"a"},{"type":"web_fetch_20250910","name":"web_fetch"}]}
      {"tools":[{"type":"web_search_20250305","external_web_access":false}]}
      {"messages":[{"content":[{"source":{"type":"url","url":"https://example.com"}}]}]}
      {"messages":[{"content":[{"type":"tool_result","content":[{"source":{"url":"x"}}]}]}]}
      {"messages":[{"content":[{"source":{"type":"content","content":[{"source":{"url":"x"}}]}}]}]}
      {"requests":[{"params":{"mcp_servers":[{}]}}]}
      {"tools":[{"type":"mcp","server_url":"https://example.com"}]}
      {"tools":[{"type":"web_search"}]}
      {"tools":[{"type":"web_search","external_web_access":true}]}
      {"tools":[{"type":"web_search","external_web_access":false,"external_web_access":true}]}
      {"tools":[{"type":"web_search_preview"}]}
      {"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}
      {"web_search_options":{}}
      {"input":[{"content":[{"type":"input_image","image_url":"HTTP://example.com"}]}]}
      {"input":[{"type":"function_call_output","output":[{"file_url":" https://example.com"}]}]}
      {"prompt":{"variables":{"a":{"image_url":"https://example.com"}}}}
      {"messages":[{"content":[{"image_url":{"url":"https://example.com"}}]}]}
      {"tools":[{"googleSearch":{}}]}
      {"tools":{"url_context":{}}}
      {"contents":[{"parts":[{"fileData":{"fileUri":"https://example.com"}}]}]}
      {"contents":[{"parts":[{"functionResponse":{"parts":[{"fileData":{"fileUri":"x"}}]}}]}]}
      {"generateContentRequest":{"tools":[{"urlContext":{}}]}}
      {"content":{"parts":[{"fileData":{"fileUri":"https://example.com"}}]}}
      {"tools":[{"type":"image_generation","input_image_mask":{"image_url":"https://example.com"}}]}
      {"messages":[{"content":[{"file":{"file_data":"https://example.com"}}]}]}
      {"messages":[{"content":[{"document_url":"https://example.com"}]}]}
      {"messages":[{"content":[{"video_url":{"url":"https://example.com"}}]}]}
      {"plugins":[{"id":"web"}]}
      {"t\u006fols" : [ {"TYPE" : "\u006dcp"} ] }
      {"tools":[{"type":"mcp"}],"tools":[]}
      {"tools":[{"type":"function","type":"mcp"}]}]=]
    local refused = "vendor_fetch"
    local outcomes = { listed = refused, asked = refused, public = "passed", any = "passed" }
    for reach, outcome in pairs(outcomes) do
      rig.proxy:set_rules(reach, {})
      for body in errands:gmatch("[^\n]+") do
        assert.equal(outcome, judge(body), body)
      end
    end
  end)

  it("passes what only mentions an errand", function()
    local bodies = [=[
      {"mcp_servers":[ ],"web_search_options":null,"n":-1.5e+3,"stream":true}
      {"messages":[{"content":"{\"mcp_servers\":[1]} \"type\":\"web_fetch\" é \ud83d \\"}]}
      {"tools":[{"name":"web_fetch","input_schema":{"properties":{"image_url":{"type":"mcp"}}}}]}
      {"tools":[{"type":"function","name":"web_search","parameters":{"tools":[{"type":"mcp"}]}}]}
      {"tools":[{"type":"web_search","external_web_access":false}]}
      {"messages":[{"content":[{"type":"tool_use","input":{"source":{"type":"url","url":"x"}}}]}]}
      {"messages":[{"content":[{"source":{"type":"base64","data":"AAAA"}}]}]}
      {"messages":[{"content":[{"type":"search_result","source":"https://example.com"}]}]}
      {"input":[{"type":"function_call","arguments":"{\"image_url\":\"https://example.com\"}"}]}
      {"input":[{"content":[{"image_url":"data:image/png;base64,AAAA"}]}]}
      {"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AAAA"}}]}]}
      {"messages":[{"content":[{"file":{"file_data":"AAAA"}}]}]}
      {"contents":[{"parts":[{"functionResponse":{"response":{"image_url":"x"}}}]}]}
      {"metadata":{"image_url":"https://example.com"}}]=]
    for body in bodies:gmatch("[^\n]+") do
      assert.equal("passed", judge(body), body)
    end
  end)

  it("refuses what is not JSON", function()
    for _, body in ipairs({
      "a=b",
      "{} {}",
      '{"a":1,}',
      '{"a":"\n"}',
      '{"a":"\\x"}',
      '{"a":"\\u12',
      '{"a":NaN}',
      "\xef\xbb\xbf{}",
      "{\0}\0",
      ("["):rep(100000),
    }) do
      assert.equal("unreadable_body", judge(body), body:sub(1, 20))
    end
  end)

  it("reads through zstd and gzip, and passes them on still packed", function()
    for coding, pack in pairs({ zstd = zstd_frame, gzip = gzip }) do
      local field = "Content-Encoding: " .. coding
      assert.equal("passed", judge(pack("{}"), field))
      assert.equal("vendor_fetch", judge(pack(MCP), field))
      assert.equal("unreadable_body", judge(pack("{}"):sub(1, -2), field))
      assert.equal("unreadable_body", judge(pack("{}") .. pack(MCP), field))
      assert.equal("unreadable_body", judge(pack("{}"), field, field))
    end
    assert.equal("unreadable_body", judge("{}", "Content-Encoding: br"))
  end)

  it("stops unpacking at 64 MiB", function()
    local spaces = zstd_frame(" ", true)
    assert.equal("passed", judge(spaces:rep(8) .. zstd_frame("{}"), "Content-Encoding: zstd"))
    assert.equal("too_large", judge(spaces:rep(100000), "Content-Encoding: zstd"))
  end)

  it("reads two million values, and no more", function()
    local function list_of(count)
      return "[" .. ("0,"):rep(count - 1) .. "0]"
    end
    assert.equal("passed", judge(list_of(2000000)))
    assert.equal("unreadable_body", judge(list_of(2000001)))
  end)

  it("takes 64 MiB, and refuses more before it is sent", function()
    assert.equal("passed", judge('"' .. ("x"):rep(64 * MEBIBYTE - 2) .. '"'))
    local declared = send_head("Content-Length: " .. 64 * MEBIBYTE + 1, "Expect: 100-continue")
    assert.equal(413, declared:receive_message().status)
    local chunked = send_head("Transfer-Encoding: chunked")
    chunked:send(("%x\r\n"):format(64 * MEBIBYTE + 1))
    assert.equal(413, chunked:receive_message().status)
  end)

  it("asks for a chunked body itself, and reads it across chunks", function()
    for body, status in pairs({ [MCP] = 403, ['{"a":1}'] = 200 }) do
      local connection = send_head("Transfer-Encoding: chunked", "Expect: 100-continue")
      assert.equal(100, connection:receive_head().status)
      connection:send(body:gsub(".", "1;x=y\r\n%0\r\n") .. "0\r\n\r\n")
      assert.equal(status, connection:receive_message().status)
    end
    assert.equal(1, #server.requests)
    assert.equal('{"a":1}', server.requests[1].body)
    assert.is_nil(server.requests[1].headers.expect)
  end)

  it("sends nothing of a body that was cut short", function()
    local connection = send_head("Content-Length: 3")
    connection:send("{}")
    connection:half_close()
    assert.equal(400, connection:receive_message().status)
    assert.equal(0, server.connections)
  end)
end)
