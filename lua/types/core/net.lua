---@meta agentrun.core.net
-- The filtering proxy and the gateway that carries credentials. Both run in a jailed process, which
-- starts at the first connection and waits while `on_event` runs.

local net = {}

---@class core.HostRule
---@field host string lower case, without "*." or brackets
---@field port? integer nil means 80 and 443
---@field wildcard boolean
---@field public private boolean it names localhost or a private, loopback or link-local address

---@param text string HOST[:PORT], as --allow-host takes it
---@return core.HostRule? rule
---@return string? message
function net.parse_rule(text) end

---@class core.Scope
---@field methods? string with commas between; nil for all
---@field pattern string a whole path; * is any segment, and a last ** any number of them
---@field variable string named in refusals

---@param pattern string
---@return true?
---@return string? message
function net.check_pattern(pattern) end

---@class core.Allow
---@field rule string
---@field may_be_private? boolean an exact host may resolve to a private address

---@class core.Route
---@field name string
---@field url string the upstream's base URL
---@field intercept? boolean answer for the URL's host with this run's certificate
---@field needs_rule? boolean the host rules judge its upstream, as they do any other host
---@field read_only? boolean it takes only GET and HEAD, and leaves the rest to the next route
---@field dormant? boolean it takes nothing, and leaves everything to the next route
---@field waits? boolean each request gives a "request" event, and waits for `release`
---@field paths string[] prefixes under the URL's path; "." is that path alone
---@field scope? core.Scope it takes only these requests, and leaves the rest to the next route
---@field placeholder? string required unless the kind is "host"
---@field credential? string nil if the upstream needs none
---@field header? string one more header that may carry the placeholder
---@field headers? table<string, string> set on each request, in place of the client's
---@field kind? core.RouteKind "model" by default

--- A "host" route asks for no placeholder and reads no body. It sets Authorization on each
--- request: to the credential if that has a scheme ("Basic ..."), or else to "Bearer " and it.
--- Of several routes that intercept one host, a request takes the first that has its path.
---@alias core.RouteKind "model"|"host"

--- type "network": host, port, allowed, reason. Once for each (host, port, allowed).
--- type "question": host, port. A connection is waiting for `decide`.
--- type "request": route, method, path. A request is waiting.
--- type "response": route, method, path, status, and any WWW-Authenticate as challenge.
--- A 429 has limits instead: the headers that say when it ends, as lines of "name: value".
--- type "refused": route, message. The gateway turned a request down.
--- type "unreachable": route, message. The upstream's name, connection or certificate failed.
--- The last two also have method, path, status and code; docs/network.md lists the codes.
--- type "lost": message. The process has ended, and nothing gets through any more.
--- A path never includes its query.
---@class core.ProxyEvent
---@field type "network"|"question"|"request"|"response"|"refused"|"unreachable"|"call"|"lost"
---@field [string] any

--- type "call": a metered route's successful POST, whenever its counts grow, when the model
--- calls a tool or finishes, now and then while bytes arrive, and at its end.
---@class core.CallEvent: core.ProxyEvent
---@field number integer the same in each event of one call
---@field path string
---@field model? string as the response names it
---@field counts? agentrun.Counts so far; nil if the response has given none
---@field cache_write_1h_tokens integer the cache writes in `counts` that are kept for an hour
---@field web_searches integer
---@field is_fast boolean it is billed for fast mode
---@field is_us_only boolean it is billed for inference within the United States
---@field tool? string the one that the model has just called; a call may be told more than once
---@field request_bytes integer 0 if the body passed unread, with no length given
---@field text_bytes integer of what the model wrote
---@field is_turn boolean the request had none of the side headers
---@field is_finished boolean the model has said why it stopped
---@field stop_reason? string why, in the vendor's words
---@field has_ended boolean this is the call's last event
---@field is_whole boolean its body ended as HTTP says it should

---@class core.Upstream
---@field http? string
---@field https? string
---@field no_proxy? string

--- `allow` only; others after a "question" event; public hosts too; everything.
---@alias core.Reach "listed"|"asked"|"public"|"any"

---@class core.ProxyOptions
---@field reach core.Reach
---@field allow core.Allow[]
---@field routes core.Route[]
---@field token? string the password that clients must give, where loopback is shared
---@field upstream? core.Upstream the company's proxy
---@field ca_file? string what upstreams are verified against; the system's store by default
---@field ca_dir? string
---@field on_event fun(event: core.ProxyEvent)

--- Each method that takes a listening socket owns it from then on.
---@class core.Proxy
local Proxy = {}

--- Serves CONNECT, plain HTTP and SOCKS5.
---@param listener integer
---@param trusts_own_user? boolean on Linux, that user's processes need no token here
function Proxy:listen(listener, trusts_own_user) end

--- Serves one route over plain HTTP, under the same path as its upstream.
---@param listener integer
---@param route string
function Proxy:listen_route(listener, route) end

--- Joins each connection to a port of the host's loopback.
---@param listener integer
---@param port integer
function Proxy:forward(listener, port) end

--- Replaces the rules, and ends the connections that they no longer allow.
---@param reach core.Reach
---@param allow core.Allow[]
function Proxy:set_rules(reach, allow) end

--- Settles the connections that wait for a host now. If admitted, they get its public addresses.
---@param host string
---@param port integer
---@param is_admitted boolean
function Proxy:decide(host, port, is_admitted) end

---@param route string
---@param credential string
---@return true? changed
---@return string? message if the credential cannot go into a header
function Proxy:set_credential(route, credential) end

---@param route string
---@param dormant boolean
function Proxy:set_dormant(route, dormant) end

--- From now on replaces a text in the strings of the route's requests, and refuses a body that is
--- not JSON. A body that had the text goes on uncompressed.
---@param route string
---@param text string of 8 bytes or more, spelt as inside a JSON string
---@param stand_in string spelt likewise
function Proxy:withhold(route, text, stand_in) end

--- Lets the requests that are waiting for a route go on.
---@param route string
function Proxy:release(route) end

--- From now on answers the requests that a route meters with 403, the code "over_budget" and this
--- message; nil undoes that. A response that is already under way is left to finish.
---@param route string
---@param message string?
---@param only_turns? boolean
function Proxy:refuse_calls(route, message, only_turns) end

---@class core.MeterOptions
---@field strict? boolean
---@field has_usage_unasked? boolean a request need not be changed for its stream to include usage
---@field side_headers? string[]

--- Reads the route's responses, and reports them as "call" events. Under `strict`,
--- no client can keep a call from being counted: a stream is made to include its usage, it is read
--- to its end if the client leaves, and a batch or a background call is refused.
---@param route string
---@param options core.MeterOptions
function Proxy:meter(route, options) end

--- This run's certificate authority, as PEM.
---@return string? pem
---@return string? message
function Proxy:authority() end

function Proxy:close() end

---@param options core.ProxyOptions
---@return core.Proxy? proxy
---@return string? message
function net.proxy(options) end

return net
