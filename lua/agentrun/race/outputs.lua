-- What a race writes at its end: the table, the page, and its best run's reports and patch.

local boards = require("agentrun.race.board")
local console = require("agentrun.base.console")
local ending = require("agentrun.run.ending")
local events = require("agentrun.events")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local history = require("agentrun.run.history")
local json = require("agentrun.core.json")
local ledger = require("agentrun.events.ledger")
local page = require("agentrun.race.page")
local pending = require("agentrun.batch.pending")
local recording = require("agentrun.run.recording")
local run_outputs = require("agentrun.run.outputs")
local runs = require("agentrun.batch.run")
local standing = require("agentrun.race.standing")
local tables = require("agentrun.base.tables")
local terminal = require("agentrun.base.text.terminal")
local verdict = require("agentrun.verdict")

local outputs = { set_old_aside = run_outputs.set_old_aside }

local PAGE = "race.html"
local CHUNK_BYTES = 64 * 1024

--- The formats of the race itself. Any other is that of a run.
local OWN_FORMATS = tables.set({ "text", "json" })

--- The format that is asked for, if it is one of a run's.
---@param race race.Race
---@return string?
local function run_format(race)
  local format = race.request.given.format
  return not OWN_FORMATS[format] and format or nil
end

---@param race race.Race
function outputs.open(race)
  local values, layers, format = race.config.values, race.config.layers, run_format(race)
  if format then
    race.outputs:open_console(format, layers)
  end
  if values.dry_run then
    return
  end
  for _, report in ipairs(values.report) do
    race.outputs:open_report(report, layers)
  end
  for flag, name in pairs({ ["--patch"] = values.patch, ["--page"] = race.request.page }) do
    race.outputs:claim(name, flag)
  end
end

---@param race race.Race
---@param written any
---@param message? string
local function expect_written(race, written, message)
  if not written then
    race.findings:add({ status = "failed", reason = "usage", detail = tostring(message) })
  end
end

--- The race's own trouble comes first. Without any, it ends as its best run did.
---@param race race.Race
---@param best? race.Contestant
---@return agentrun.Decision
local function decide(race, best)
  local result = best and best.result
  if race.findings:any() or not result then
    return race.findings:decide()
  elseif result.status == "finished" then
    return verdict.of({})
  end
  local status = result.status == "interrupted" and "failed" or result.status
  local finding = { status = status, reason = result.reason, detail = result.detail }
  return verdict.of({
    finding --[[@as agentrun.Finding]],
  })
end

--- Only a winner has a patch to write, so that no failed work is taken for the result.
---@param race race.Race
local function write_patch(race)
  local target = race.winner and race.outputs.targets[race.config.values.patch]
  if target then
    local patch <close>, message = fs.open_beneath(assert(race.winner.folder), runs.PATCH)
    expect_written(race, patch, message)
    expect_written(race, target:write(patch or ""))
  end
end

--- The page goes with the best run's record, unless another place is asked for.
---@param race race.Race
---@param best race.Contestant
---@return string? name
local function write_page(race, best)
  local target, id = race.outputs.targets[race.request.page], best:id()
  if target then
    expect_written(race, target:write(page(race)))
    return target.path
  end
  local name = id and ("%s/%s/%s"):format(history.folder, id, PAGE)
  return name and files.write_atomic(name, page(race)) and name or nil
end

--- Gives the formats a run's events, all but its `end`.
---@param race race.Race
---@param best race.Contestant
local function publish_run(race, best)
  local folder = assert(best.folder)
  for _, outlet in ipairs(race.publisher.outlets) do
    outlet.view.diff = outlet.format.wants_diff and history.shown_patch({ folder = folder }) or nil
  end
  local file <close> = fs.open_beneath(folder, pending.EVENTS)
  recording.each_event(function()
    return file and file:read(CHUNK_BYTES)
  end, function(event)
    if event and event.type ~= "end" then
      race.publisher:emit(event)
    end
  end)
end

--- The best run's ending, with what became of the race.
---@param race race.Race
---@param best? race.Contestant
local function publish_end(race, best)
  local decided, delivery = decide(race, best), race.delivered and race.delivered.event
  local unused = { duration_ms = 0, usage = ledger.shaped(race.ledger.run.usage) }
  local fields = tables.merge(best and best.summary.ending or unused, { time = events.timestamp() })
  if fields.status ~= decided.status or race.findings:any() then
    fields.status, fields.reason, fields.detail = decided.status, decided.reason, decided.detail
    fields.retryable, fields.advice, fields.evidence, fields.evidence_detail = false, nil, nil, nil
  end
  if delivery then
    race.publisher:emit(events.make("delivery", delivery))
    fields.branch = delivery.branch
  end
  race.publisher:emit(events.make("end", fields))
  race.publisher:settle()
  for _, message in ipairs(race.publisher:close()) do
    expect_written(race, false, message)
  end
end

---@param race race.Race
---@param page_name? string
local function print_table(race, page_name)
  local is_stdout_taken = race.request.given.format == "json" or race.publisher.console
  local descriptor = is_stdout_taken and console.STDERR or console.STDOUT
  local headline, next_steps = standing.headline(race), standing.next_steps(race)
  local lines = tables.concat(
    { "", headline },
    next_steps,
    { page_name and "Compare: " .. page_name }
  )
  local text = table.concat(boards.final(assert(race.sorted), race.winner, descriptor), "\n")
    .. "\n"
    .. terminal.clean(table.concat(lines, "\n"))
    .. "\n"
  if descriptor == console.STDOUT then
    console.out(text)
  else
    console.err(text)
  end
end

---@param race race.Race
---@param decided agentrun.Decision
---@param page_name? string
local function print_json(race, decided, page_name)
  local described = tables.collect(race.sorted or {}, function(contestant)
    return contestant:describe()
  end)
  local delivered = race.delivered or {}
  console.out(json.encode({
    status = decided.status,
    reason = decided.reason or json.null,
    detail = decided.detail,
    winner = race.winner and race.winner.name or json.null,
    why = race.why or json.null,
    applied = delivered.is_applied == true,
    delivery = delivered.event or json.null,
    page = page_name or json.null,
    runs = json.array(described),
  }) .. "\n")
end

--- Writes everything, however far the race has got, and leaves.
---@param race race.Race
---@return integer exit_code
function outputs.conclude(race)
  if run_format(race) and not race.sorted then
    return ending.conclude(race --[[@as agentrun.RunState]])
  end
  local best = race.winner or race.sorted and race.sorted[1].result and race.sorted[1]
  local page_name
  if best then
    write_patch(race)
    page_name = write_page(race, best)
  end
  if race.publisher.outlets[1] then
    if best then
      publish_run(race, best)
    end
    publish_end(race, best)
  end
  if race.sorted then
    print_table(race, page_name)
  end
  for _, finding in ipairs(race.findings.list) do
    if finding.status ~= "interrupted" then
      console.err(("agentrun: %s\n"):format(terminal.clean(finding.detail)))
    end
  end
  local decided = decide(race, best)
  if race.request.given.format == "json" then
    print_json(race, decided, page_name)
  end
  return race:leave(decided.exit_code)
end

return outputs
