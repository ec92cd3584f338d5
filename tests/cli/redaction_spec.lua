local fs = require("support.fs")
local need = require("support.need")
local past_run = require("support.past_run")

local TOKEN, FILED, IN_URL =
  "tok-7Hq2Xw9Lm4Rb8Zc1Vn6", "fil-3Jd8Kq1Wx7Pz5Tn2Bv9", "pw-9Xk2Lq7Zr4Mw8Hd3"
local SECRETS = { past_run.KEY, TOKEN, FILED, IN_URL }
local FORMATS = { "jsonl", "text", "result", "github", "junit", "markdown", "pr", "html" }

--- Runs a script that is passed secrets, and gathers all that agentrun wrote, by place.
local function outputs_of(script, more, files)
  local user, folder = past_run.user(files), fs.temp_dir()
  local arguments = {
    "--env=DEPLOY_TOKEN",
    "--env=DATABASE_URL=postgres://app:" .. IN_URL .. "@db.example.com/app",
    "--env-file="
      .. fs.temp_file("API_SECRET=" .. FILED .. "\nDB_PASSWORD=postgres\nPIN_SECRET=1234\n"),
    "--raw=" .. folder .. "/raw",
    table.unpack(more or {}),
  }
  for _, format in ipairs(FORMATS) do
    table.insert(arguments, ("--report=%s=%s/%s"):format(format, folder, format))
  end
  local run = user:agent(script, arguments, { env = { DEPLOY_TOKEN = TOKEN } })
  local outputs = past_run.contents(folder)
  outputs.stdout, outputs.stderr = run.stdout, run.stderr
  for name, content in pairs(past_run.contents(user:listed()[1].folder)) do
    outputs["history/" .. name] = content
  end
  return outputs, run, user
end

local function places_with_a_secret(outputs)
  local places = {}
  for place, content in pairs(outputs) do
    for _, secret in ipairs(SECRETS) do
      if content:find(secret, 1, true) then
        places[#places + 1] = place
        break
      end
    end
  end
  table.sort(places)
  return places
end

describe("redaction", function()
  it("masks the credential and passed secrets wherever agentrun writes", function()
    need("sandbox")
    -- The sandbox has no credential, so the agent learns it from the prompt.
    local script = ('all="%s $DEPLOY_TOKEN $API_SECRET $DATABASE_URL"\n'):format(past_run.KEY)
      .. 'say "$all"; begin "$all"; finish "$all" "$all"\n'
      .. 'echo "$all" >&2; echo "$all"; answer "$all"'
    local check = 'echo "$DEPLOY_TOKEN"; false # ' .. FILED
    local outputs, run = outputs_of(script, { "--check", check, "--debug" })
    assert.same({}, places_with_a_secret(outputs))
    assert.matches("^%[redacted%] %[redacted%] %[redacted%] ", run:expect(1).ending.result)
    for _, place in ipairs({ "raw", "stderr", "html", "history/run.json", "history/stderr.log" }) do
      assert.matches("[redacted]", outputs[place], 1, true)
    end
  end)

  it("masks a secret that arrives a byte at a time, or with a colour in it", function()
    need("sandbox")
    local outputs, run = outputs_of([[
      slowly() { echo "$DEPLOY_TOKEN" | fold -w1 | while read -r c; do printf %s "$c"; done; }
      printf '{"say":"'; slowly; echo '"}'; slowly >&2; echo >&2
      printf 'tok-\033[1m%s\n' "${DEPLOY_TOKEN#tok-}" >&2
      answer done
    ]])
    assert.same({}, places_with_a_secret(outputs))
    assert.equal("[redacted]", run:first("text").text)
    assert.equal("[redacted]\n[redacted]\n", run.stderr)
  end)

  it("leaves short and common values alone", function()
    need("sandbox")
    local _, run = outputs_of('echo "$DB_PASSWORD" >&2; answer "$DB_PASSWORD $PIN_SECRET"')
    assert.equal("postgres 1234", run.ending.result)
    assert.equal("postgres\n", run.stderr)
  end)

  it("masks the diff, and keeps exact bytes only for undo", function()
    need("sandbox")
    local script = 'echo "$DEPLOY_TOKEN" > settings; answer done'
    local outputs, _, user = outputs_of(script, {}, { settings = FILED .. "\n" })
    assert.matches("^history/undo/snapshot/%x+$", table.concat(places_with_a_secret(outputs), " "))
    assert.matches("+[redacted]", outputs["history/changes.patch"], 1, true)
    local page = user:call("show", "--format", "html"):expect(0).stdout
    assert.same({}, places_with_a_secret({ page }))
    user:call("undo", "--yes"):expect(0)
    assert.equal(FILED .. "\n", fs.read(user.cwd .. "/settings"))
  end)

  it("masks a secret in a file's name", function()
    need("sandbox")
    local outputs, run = outputs_of('echo text > "$DEPLOY_TOKEN"; answer done')
    assert.equal("[redacted]", run:first("changes").files[1].path)
    assert.same({ "history/undo/record.json" }, places_with_a_secret(outputs))
  end)

  it("masks a secret in the reason for a rejection", function()
    local run = past_run.user():agent("answer done", { "--env=A_TOKEN=" .. TOKEN, "--path", TOKEN })
    assert.matches("[redacted] is not a folder", run:expect(2).ending.detail, 1, true)
    assert.same({}, places_with_a_secret({ run.stdout, run.stderr }))
  end)
end)
