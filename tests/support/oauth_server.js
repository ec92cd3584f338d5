// An MCP server with its authorization server. A refresh token works once, and a second use ends
// the whole login. POST /control merges its body into `state`, and answers with all of it.

const { createHash } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { text } = require("node:stream/consumers");

const state = { life_s: 3600, generation: 0, refreshes: 0, reuses: 0, path: "/mcp", seen: [] };
const access = () => `access-token-${state.generation}`;
const refresh = () => `refresh-token-${state.generation}`;
const issuer = () => state.issuer ?? state.origin;

function issue() {
  Object.assign(state, { generation: state.generation + 1, is_revoked: false, is_stale: false });
  const tokens = { access_token: access(), refresh_token: refresh(), token_type: "Bearer" };
  return [200, { ...tokens, expires_in: state.life_s }];
}

function token(form) {
  if (form.get("grant_type") === "authorization_code") {
    const proof = createHash("sha256").update(form.get("code_verifier")).digest("base64url");
    return proof === form.get("code") ? issue() : [400, { error: "invalid_grant" }];
  }
  if (state.is_down) return [503, {}];
  if (form.get("refresh_token") !== refresh()) {
    Object.assign(state, { reuses: state.reuses + 1, is_revoked: true });
  }
  if (state.is_revoked) return [400, { error: "invalid_grant" }];
  state.refreshes++;
  return issue();
}

function authorize(query) {
  const fields = state.refusal ?? { code: query.get("code_challenge") };
  const answer = new URLSearchParams({ ...fields, state: query.get("state"), iss: issuer() });
  return [302, {}, { location: `${query.get("redirect_uri")}?${answer}` }];
}

function mcp(request, path, body) {
  state.seen.push(`${path} ${request.headers.authorization}`);
  if (path !== state.path) return [307, {}, { location: state.location ?? state.path }];
  const is_valid = request.headers.authorization === `Bearer ${access()}`;
  if (!is_valid || state.is_revoked || state.is_stale) {
    return [401, {}, { "www-authenticate": 'Basic realm="a, b", Bearer scope="read"' }];
  }
  return body.includes("initialize") ? [404, {}] : [200, { result: "tools" }];
}

const routes = {
  "/control": (form, body) => [200, Object.assign(state, JSON.parse(body))],
  "/.well-known/oauth-protected-resource": () => [
    200,
    { resource: state.origin, authorization_servers: [issuer()] },
  ],
  "/.well-known/oauth-authorization-server": () => [
    200,
    {
      issuer: issuer(),
      authorization_endpoint: `${issuer()}/authorize`,
      token_endpoint: `${issuer()}/token`,
      registration_endpoint: `${issuer()}/register`,
      revocation_endpoint: `${issuer()}/revoke`,
      code_challenge_methods_supported: ["S256"],
      ...state.metadata,
    },
  ],
  "/register": () => [201, { client_id: "a-client" }],
  "/authorize": authorize,
  "/token": token,
  "/revoke": (form) => {
    state.is_revoked = form.get("token") === refresh();
    return [200, {}];
  },
};

async function handle(request, response) {
  const { pathname, search } = new URL(request.url, state.origin);
  const body = await text(request);
  const [status, answer, headers] = pathname.startsWith("/mcp")
    ? mcp(request, pathname, body)
    : (routes[pathname]?.(new URLSearchParams(body || search), body) ?? [404, {}]);
  response.writeHead(status, headers).end(JSON.stringify(answer));
}

const [cert, key] = process.argv.slice(2).map((name) => readFileSync(name));
const plain = require("node:http").createServer(handle);
const secure = require("node:https").createServer({ cert, key }, handle);
secure.listen(0, "127.0.0.1", () =>
  plain.listen(0, "127.0.0.1", () => {
    state.origin = `http://127.0.0.1:${plain.address().port}`;
    console.log(state.origin, secure.address().port);
  }),
);
