-- A conversation as one file of JSON lines, which another server can go on from.
--
--   {"format":"agentrun-session","version":1,"id":…,"state":{…}}
--   {"run":EVENT}  {"events":EVENT}        each log in its order
--   {"file":NAME,"data":BASE64}            the runtime's saved session, and the patches; in pieces
--   {"end":true}

local conversations = require("agentrun.server.conversations")
local drivers = require("agentrun.client.conversation")
local encoding = require("agentrun.base.text.encoding")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.server.folders")
local fs = require("agentrun.core.fs")
local journals = require("agentrun.server.conversation.journal")
local json = require("agentrun.core.json")
local launch = require("agentrun.server.conversation.launch")
local logs = require("agentrun.server.store.logs")
local path = require("agentrun.base.path")
local records = require("agentrun.base.record")
local schemas = require("agentrun.server.schemas")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local archive = {}

local FORMAT, VERSION = "agentrun-session", 1
local LOGS, FOLDERS = { logs.RUN, logs.UNIVERSAL }, { drivers.TRANSCRIPTS, launch.PATCHES }
local KEPT =
  { "settings", "created_ms", "turn_ids", "has_ended", "native_id", "first_prompt", "verdict" }

local PIECE_BYTES = 3 << 18
local MAX_BYTES, MAX_LINE_BYTES, MAX_DEPTH, MAX_FILES = 4 << 30, 256 << 20, 1000, 100000

---@param state table
---@return table
local function kept_of(state)
  local kept = {}
  for _, name in ipairs(KEPT) do
    kept[name] = state[name]
  end
  return kept
end

---@param value table
---@return string
local function line_of(value)
  return json.encode(value) .. "\n"
end

--- The regular files under some names in a folder.
---@param folder string
---@param names string[]
---@return string[]
local function files_under(folder, names)
  local found, queue = {}, tables.concat(names)
  for _, name in ipairs(queue) do
    local kind = (fs.lstat(path.join(folder, name)) or {}).type
    found[#found + 1] = kind == "file" and name or nil
    for _, inner in ipairs(kind == "directory" and files.names(path.join(folder, name)) or {}) do
      queue[#queue + 1] = path.join(name, inner)
    end
  end
  return found
end

--- A conversation that changes meanwhile gets no last line, so its file is never taken for whole.
---@param server server.Server
---@param conversation server.Conversation without a run
---@param write fun(text: string)
function archive.export(server, conversation, write)
  local record, folder = conversation.record, server.store:folder_of(conversation.record)
  local count = record:next_number(logs.RUN)
  local header = { format = FORMAT, version = VERSION, id = conversation.id }
  write(line_of(tables.merge(header, { state = kept_of(conversation.state) })))
  for _, log in ipairs(LOGS) do
    for lines in record:pages(log) do
      write(table.concat(tables.collect(lines, function(line)
        return line_of({ [log] = json.decode(line) })
      end)))
    end
  end
  for _, name in ipairs(files_under(folder, FOLDERS)) do
    local file <close> = failure.unless("conflict", fs.open_beneath(folder, name))
    local piece = file:read(PIECE_BYTES) or ""
    repeat
      write(line_of({ file = name, data = encoding.base64(piece) }))
      piece = file:read(PIECE_BYTES)
    until not piece
  end
  local is_unchanged = count == record:next_number(logs.RUN) and not record.is_removed
  failure.unless(
    "conflict",
    is_unchanged and not server.conversations.running[conversation],
    "it has changed"
  )
  write(line_of({ ["end"] = true }))
end

---@class server.Import
---@field server server.Server
---@field id string
---@field directory? string in place of the archive's
---@field record? server.Record
---@field file? { name: string, handle: file* }
---@field file_count integer
---@field is_whole? boolean

---@param format string
---@param ... any
---@return any never
local function refuse(format, ...)
  return failure.raise("invalid_request", "%s; import what export gave", format:format(...))
end

--- A session stays in its folder unless the client names another.
---@param import server.Import
---@param own string
---@return string
local function directory_of(import, own)
  ---@type boolean, any
  local is_usable, found = pcall(folders.directory, import.server, import.directory or own)
  if not is_usable and not import.directory and failure.is(found) then
    found.detail = found.detail .. ", or import it with ?directory="
  end
  return is_usable and found or error(found, 0)
end

---@param import server.Import
---@param header table
local function take_header(import, header)
  local server = import.server
  local _, problem, fault = records.check("this export", header.version, VERSION)
  if header.format ~= FORMAT or fault == "damaged" then
    refuse("this is not an exported session")
  elseif fault then
    failure.raise("invalid_request", "%s", problem)
  end
  local kept = kept_of(schemas.check("ArchivedState", header.state))
  local verdict = kept.verdict or {}
  kept.verdict = kept.verdict
    and {
      status = verdict.status,
      reason = verdict.reason,
      number = verdict.number,
      start = verdict.start,
    }
  kept.settings.directory = directory_of(import, kept.settings.directory)
  launch.inspect(server, kept.settings)
  local state = tables.merge(journals.first_state(kept.settings, kept.created_ms), kept)
  import.record = server.store:create(conversations.IMPORT_KIND, system.random_hex(8), state)
end

---@param import server.Import
---@param log string
---@param event any
local function take_event(import, log, event)
  local record = assert(import.record)
  local number = record:next_number(log)
  if type(event) ~= "table" or event.sequence ~= number or type(event.type) ~= "string" then
    refuse("event %d of the log %q is missing", number, log)
  end
  event.session_id = log == logs.UNIVERSAL and import.id or event.session_id
  record:append(log, json.encode(event))
end

---@param import server.Import
local function close_file(import)
  local file = import.file
  import.file = nil
  if file then
    local handle <close> = file.handle
    failure.unless("storage_failed", handle:flush())
    failure.unless("storage_failed", fs.sync(handle))
  end
end

---@param import server.Import
---@param name any
---@param data any
local function take_piece(import, name, data)
  local bytes = type(data) == "string" and encoding.from_base64(data)
  local is_inner = type(name) == "string"
    and not name:find("%z")
    and path.absolute(name, "/") == "/" .. name
    and tables.index_of(FOLDERS, name:match("^([^/]*)/"))
  if not (bytes and is_inner) or import.file_count >= MAX_FILES then
    return refuse("it has a file that no session has")
  elseif not import.file or import.file.name ~= name then
    close_file(import)
    local folder = import.server.store:folder_of(assert(import.record))
    failure.unless("storage_failed", files.make_folders(folder))
    local handle, message, code = fs.open_beneath(folder, name, "w")
    local is_repeated = code == fs.EEXIST or code == fs.ENOTDIR
    local fault = is_repeated and "invalid_request" or "storage_failed"
    import.file = { name = name, handle = failure.unless(fault, handle, message) }
    import.file_count = import.file_count + 1
  end
  failure.unless("storage_failed", import.file.handle:write(bytes --[[@as string]]))
end

---@param import server.Import
---@param line table|false
local function take_line(import, line)
  local log = line and tables.find(LOGS, function(name)
    return line[name] ~= nil
  end)
  if not line or import.is_whole then
    refuse("it has a line that does not belong there")
  elseif not import.record then
    take_header(import, json.decode(json.encode(line), true))
  elseif log then
    take_event(import, log, line[log])
  elseif line["end"] then
    import.is_whole = true
  else
    take_piece(import, line.file, line.data)
  end
end

---@param import server.Import
---@param request server.Request
local function receive(import, request)
  local store, reader = import.server.store, json.reader(MAX_LINE_BYTES, MAX_DEPTH)
  local function take_lines()
    for line in reader.next, reader do
      take_line(import, line)
    end
    store:must_commit()
  end
  for chunk in request:chunks(MAX_BYTES) do
    reader:feed(chunk)
    take_lines()
  end
  reader:finish()
  take_lines()
  close_file(import)
  if not import.is_whole then
    refuse("it is cut off")
  end
  import.server.conversations:check_new(import.id)
  store:rename(assert(import.record), conversations.KIND, import.id)
end

--- The conversation appears whole, or not at all.
---@param server server.Server
---@param request server.Request
---@param id string
---@param directory? string
function archive.import(server, request, id, directory)
  server.conversations:check_new(id)
  local import = { server = server, id = id, directory = directory, file_count = 0 }
  local succeeded, fault = pcall(receive, import, request)
  if not succeeded then
    pcall(close_file, import)
    if import.record then
      server.store:remove(import.record)
    end
    error(fault, 0)
  end
end

return archive
