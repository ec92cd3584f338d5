-- Usage: lua5.4 tests/fuzz/seeds.lua TARGET FOLDER
-- Writes a fuzz target's first inputs, so that it starts from messages that get past the parser.
local target, folder = ...

local function output_of(script)
  local pipe = assert(io.popen(script))
  local text = pipe:read("a")
  assert(pipe:close())
  return text
end

local function http(text)
  return (text:gsub("\n", "\r\n"))
end

local function git_index(hash, version, command)
  return output_of(([[
    set -e
    export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
    scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && cd "$scratch"
    git init -q --object-format=%s && mkdir src && echo a | tee a src/a src/ab later >/dev/null
    git add a src && git write-tree >/dev/null && git update-index --index-version %d
    %s && cat .git/index]]):format(hash, version, command))
end

local function stored_zstd(text)
  return "\x28\xb5\x2f\xfd\x20" .. string.pack("<BI3", #text, #text << 3 | 1) .. text
end

local function message(...)
  local body = ""
  for tag, bytes in ipairs({ ... }) do
    body = body .. string.pack("=I4s4x", tag, bytes)
  end
  return string.pack("=I4I4i4I4s4", 3, 1, 0, 0, body)
end

local GREETING, LOGIN = "\5\2\0\2", "\1\1u\8password"
local BY_NAME = "\5\1\0\3\11example.com\1\187"
local CHUNKS = "Transfer-Encoding: chunked\n\n3;a=b\nabc\n0\nSum: 1\n\n"
local ASKING = '{"stream":true,"stream_options":null,"method":"list","n":-1.5e3}'

local seeds = {}

function seeds.jsonl()
  return {
    output_of("head -n 6 fixtures/codex/tools.raw.jsonl"),
    '\239\187\191{"a":[1,-2.5e-3,null,true,{}],"b":"\\ud83d\\ude00\\n\226\128\168"}\r\nplain\n',
  }
end

function seeds.tally()
  return {
    'data: {"message":{"model":"m","usage":{"input_tokens":1,"cache_read_input_tokens":2}}}\n\n',
    '{"response":{"usage":{"input_tokens_details":{"cached_tokens":1},"output_tokens":3}}}',
    '{"choices":[{"delta":{"content":"\\"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}}',
    '{"usageMetadata":{"promptTokenCount":1,"thoughtsTokenCount":2},"modelVersion":"m"}',
  }
end

function seeds.http()
  return {
    http("POST /a HTTP/1.1\nHost: example.com\nConnection: a, close\nContent-Length: 2\n\nab"),
    http("PUT /a HTTP/1.1\n" .. CHUNKS),
    http("HTTP/1.1 200 OK\n" .. CHUNKS),
    http("HTTP/1.0 404 Not Found\nConnection: keep-alive\n\nab"),
  }
end

function seeds.request()
  local routed = "Host: api.example.com\nX-Api-Key: placeholder\nX_Account: a\n"
  return {
    http("CONNECT example.com:443 HTTP/1.1\nProxy-Authorization: Basic dTpwYXNzd29yZA==\n\n"),
    http("GET http://u@example.com:8080/a?b HTTP/1.0\nHost: other\nProxy-Connection: close\n\n"),
    http("POST https://api.example.com/v1/messages?a=%41 HTTP/1.1\n" .. routed .. CHUNKS),
    http("POST /v1/internal?list HTTP/1.1\n" .. routed .. "Content-Length: 1\n\na"),
    http("GET /v1/messages/%2e HTTP/1.1\nHost: localhost:1\nAuthorization: Bearer placeholder\n\n"),
    GREETING .. BY_NAME,
    GREETING .. LOGIN .. BY_NAME,
  }
end

function seeds.socks()
  local ipv4, ipv6 = "\5\1\0\1\192\0\2\1\0\80", "\5\1\0\4\32\1\13\184" .. ("\0"):rep(12) .. "\0\80"
  return { GREETING, LOGIN, BY_NAME, ipv4, ipv6 }
end

function seeds.rules()
  return {
    "*.example.com:8080\nA.Example.com.:8080",
    "0xc0.0.513\n192.0.2.1",
    "2001:db8::1\n[2001:DB8:0::1]:80",
    "localhost, .example.com,192.0.2.0/25 2001:db8::/33\n[64:ff9b::192.0.2.1]",
  }
end

function seeds.event()
  local function run(offset, length, byte)
    return string.pack("<I2BB", offset, length, byte)
  end
  local events = { run(4, 9, ("a"):byte()) }
  for event_type = 1, 7 do
    events[#events + 1] = run(0, 1, event_type)
  end
  return events
end

function seeds.url()
  return { "http://u:p%40@example.com:8080/a?b#c", "HTTPS://[2001:db8::1]", "/a/%252e./b;c\\d" }
end

function seeds.body()
  return {
    ASKING,
    stored_zstd(ASKING),
    output_of(("printf %%s '%s' | gzip -n"):format(ASKING)),
    '{"stream":1,"tools":[{"type":"web_search","external_web_access":false,"tools":{}}]}',
    '{"messages":[{"content":[{"source":{"content":[]}},{"image_url":{"url":"d\\u0061ta:"}}]}]}',
    '{"requests":[{"params":{"prompt":{"variables":{"a":{"fileData":{"fileUri":"b"}}}}}}]}',
  }
end

--- A byte that chooses the call, its six arguments, and the caller's memory from address 0.
function seeds.broker()
  local function call(kind, memory, ...)
    return string.pack("=Bi8i8i8i8i8i8", kind, ...) .. memory
  end
  local made = {
    call(0, string.pack("=I2>I2I4I8", 2, 8080, 0x7f000001, 0), 3, 0, 16, 0, 0, 0),
    call(
      1,
      string.pack("=I2>I2I4I8I4I4I4", 10, 8080, 0, 0, 0xffff, 0x7f000001, 0),
      3,
      0,
      28,
      0,
      0,
      0
    ),
    call(2, string.pack("=I2z", 1, "file"), 3, 0, 7, 0, 0, 0),
  }
  for kind = 3, 21 do
    for _, name in ipairs({ "file", "hidden", "link", "../outside", "/proc/self/fd/3/file" }) do
      local memory = ("\0%s\0"):format(name) .. ("\0"):rep(32)
      made[#made + 1] = call(kind, memory, 1, 1, 1, 4, 0, 0)
      made[#made + 1] = call(kind, memory, 3, 1, 1, 0, 0, 0)
    end
  end
  return made
end

function seeds.index()
  return {
    git_index("sha1", 2, "true"),
    git_index("sha1", 3, "git add --intent-to-add later"),
    git_index("sha1", 4, "git update-index --split-index"),
    git_index("sha256", 4, "true"),
  }
end

function seeds.protocol()
  return { message("true", "A=b") .. message() }
end

--- For each request: ready, done with a channel, a connection to that, and an exit.
function seeds.relay()
  local function said(message_type)
    return string.pack("=I4I4s4", 0, 0, string.pack("=I4I4i4I4I4I4", message_type, 1, 0, 2, 0, 0))
  end
  local accepted = string.pack("=I4I4s4", 5, 2, string.pack("=I4", 4))
  local text, made = "\nagentrun tunnel 1\n" .. said(8) .. said(9) .. accepted .. said(11), {}
  for request = 0, 7 do
    made[#made + 1] = string.char(request) .. text
  end
  return made
end

function seeds.terminal()
  return {
    "\27[?1049;2004h\27[>1u\27[=3;2u\27[38:2::1:2:3mé✓\27[2;9r\27[>4;2m\27[6n\27(0",
    "\27]0;title\a\27]52;c;?\27\\\27Ptmux;\27\27[21t\27\\\27]9;4;1\a\27]4;1;?\a\194\1555n",
  }
end

function seeds.tunnel()
  local text = "noise\nagentrun tunnel 1\n"
  for frame_type, channel in ipairs({ 2, 1, 3, 4, 5, 4 }) do
    text = text .. string.pack("=I4I4s4", frame_type, channel, string.pack("=I4", 6))
  end
  return { text .. string.pack("=I4I4s4", 0, 0, "message") }
end

local make = assert(seeds[target], "tests/fuzz/seeds.lua has no seeds for " .. target)
for number, seed in ipairs(make()) do
  local file <close> = assert(io.open(("%s/seed-%d"):format(folder, number), "wb"))
  assert(file:write(seed))
end
