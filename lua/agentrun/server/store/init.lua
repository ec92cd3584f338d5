-- The server's store: a private folder that one server holds at a time.
--
--   store.db      SQLite; its user_version is the format's
--   token         the one that a server has made for itself
--   files/KEY/    what a record keeps as files
--
-- The lines that arrive together are one row, found by the number of the last. So a burst costs
-- few writes, and reading from any place in a log costs the same.

local async = require("agentrun.base.async")
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local json = require("agentrun.core.json")
local log = require("agentrun.client.log")
local path = require("agentrun.base.path")
local problem = require("agentrun.server.problem")
local record_version = require("agentrun.base.record")
local records = require("agentrun.server.store.record")
local sqlite = require("agentrun.core.sqlite")
local system = require("agentrun.core.system")
local tables = require("agentrun.base.tables")

local store = {}

local VERSION = 1
local RETRY_MS = 1000

--- The lock on the folder is ours, so SQLite needs no shared memory, nor a file for it. A commit
--- waits for the disk, so that not even a power cut takes back what a client has seen.
local SETTINGS = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA foreign_keys = ON;"
  .. "PRAGMA wal_autocheckpoint = 4000; PRAGMA synchronous = FULL"

--- An empty store has nothing to lose, so it waits for the disk only in `Store:create`.
local SCHEMA = [[
PRAGMA synchronous = OFF;
PRAGMA journal_mode = OFF;
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE records (
  key INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  is_open INTEGER NOT NULL,
  updated_ms INTEGER NOT NULL,
  state TEXT NOT NULL,
  UNIQUE (kind, name)
);
CREATE TABLE pages (
  record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
  log TEXT NOT NULL,
  last INTEGER NOT NULL,
  lines TEXT NOT NULL,
  PRIMARY KEY (record, log, last)
);
PRAGMA user_version = 1;
COMMIT;
PRAGMA synchronous = FULL;
]]

---@class server.Store
---@field folder string
---@field fault? base.Failure why changes are waiting; they are tried again and again
---@field recovered async.Future done while there is no fault
---@field private database core.Database
---@field private lock file*
---@field private changed table<server.Record, true>
---@field private is_scheduled? boolean
---@field private is_on_disk? boolean
local Store = {}
Store.__index = Store

---@param name string
---@return core.Database?, string?
local function open_database(name)
  local database, message = sqlite.open(name)
  local rows
  if database and database:script(SETTINGS) then
    rows, message = database:query("PRAGMA user_version")
  end
  if not (database and rows) then
    return nil, message or "it is not a database"
  elseif rows[1].user_version ~= 0 then -- A new database has none yet.
    local is_known, refusal = record_version.check("it", rows[1].user_version, VERSION)
    return is_known and database, refusal
  end
  local done, fault = database:script(SCHEMA)
  return done and database, fault
end

---@param folder string
---@return server.Store
function store.open(folder)
  local function unless(value, cause)
    local refusal = ("cannot use the store in %s: %s; pass another --store"):format(folder, cause)
    return (failure.unless("usage", value, refusal))
  end
  unless(files.make_folders(folder))
  -- Opened in this way, a file is private, and no run inherits it and with it the lock.
  local function open(name)
    local exists = fs.lstat(path.join(folder, name))
    return unless(fs.open_beneath(folder, name, exists and "r" or "w"))
  end
  local lock = open("lock")
  unless(fs.try_lock(lock), "another server is using it")
  open("store.db"):close()
  local self = { folder = folder, lock = lock, changed = {}, recovered = async.future() }
  self.database = unless(open_database(path.join(folder, "store.db")))
  self.recovered:resolve()
  return setmetatable(self, Store)
end

--- The token that an earlier server has made for this store, or else this one, which is then kept.
---@param fresh string
---@return string
function Store:keep_token(fresh)
  local kept = (files.read(path.join(self.folder, "token")) or ""):match("^%x+$")
  if kept and #kept == #fresh then
    return kept
  end
  local file <close> = fs.open_beneath(self.folder, "token", "w")
  if not (file and file:write(fresh) and file:flush()) then
    log("the token cannot be kept in the store, so the next start makes another")
  end
  return fresh
end

---@param sql string
---@param ... string|integer|boolean
---@return table[]
function Store:query(sql, ...)
  local rows, message = self.database:query(sql, ...)
  local refusal = "the server's store fails: %s; make room on its disk, or delete sessions"
  return rows or failure.raise("storage_failed", refusal, message)
end

---@param kind string
---@param name string
---@param state table
---@return server.Record
function Store:create(kind, name, state)
  if not self.is_on_disk then
    -- A commit syncs only the write-ahead log, which is worth nothing without the database's file.
    self:query("PRAGMA wal_checkpoint(FULL)")
    self.is_on_disk = true
  end
  local text = json.encode(tables.merge(state, { counts = {} }))
  local sql = "INSERT INTO records VALUES (NULL, ?, ?, 0, ?, ?)"
  self:query(sql, kind, name, system.wall_ms(), text)
  return assert(self:find(kind, name))
end

--- Each call makes a new object, and only one may be changed.
---@param kind string
---@param name string
---@return server.Record?
function Store:find(kind, name)
  return self:list(kind, "name = ?", name)[1]
end

--- The oldest first.
---@param kind string
---@param condition? string in SQL
---@param ... string|integer
---@return server.Record[]
function Store:list(kind, condition, ...)
  local sql = ("SELECT * FROM records WHERE kind = ? AND %s ORDER BY key"):format(condition or "1")
  return tables.collect(self:query(sql, kind, ...), function(row)
    return records.from_row(self, row)
  end)
end

---@param kind string
---@return integer
function Store:count(kind)
  return self:query("SELECT count(*) AS count FROM records WHERE kind = ?", kind)[1].count
end

---@param record server.Record
---@param kind string
---@param name string
function Store:rename(record, kind, name)
  self:query("UPDATE records SET kind = ?, name = ? WHERE key = ?", kind, name, record.key)
  record.name = name
end

--- It need not exist.
---@param record server.Record
---@return string
function Store:folder_of(record)
  return ("%s/files/%d"):format(self.folder, record.key)
end

--- The files go first, since on a full disk even removing a row needs room.
---@param record server.Record
function Store:remove(record)
  fs.remove_tree(self:folder_of(record))
  self:query("DELETE FROM records WHERE key = ?", record.key)
  self.database:script("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
  record.is_removed, self.changed[record] = true, nil
  record:announce()
  self:commit()
end

--- Commits the record's changes as soon as the current task waits.
---@param record server.Record
function Store:schedule(record)
  self.changed[record] = not record.is_removed or nil
  if not self.is_scheduled then
    self.is_scheduled = true
    async.spawn(function()
      while next(self.changed) and not self:commit() do
        async.sleep(RETRY_MS)
      end
      self.is_scheduled = false
    end)
  end
end

---@private
function Store:write_all()
  self:query("BEGIN")
  local confirmations = {}
  for record in pairs(self.changed) do
    confirmations[#confirmations + 1] = record:write()
  end
  self:query("COMMIT")
  for _, confirm in ipairs(confirmations) do
    confirm()
  end
end

---@private
---@return boolean succeeded
---@return any fault
function Store:try_writing()
  local succeeded, fault = xpcall(self.write_all, failure.trace, self)
  if not succeeded then
    -- Once its pages are in the database, the write-ahead log has room again.
    self.database:script("ROLLBACK")
    self.database:script("PRAGMA wal_checkpoint(RESTART)")
  end
  return succeeded, fault
end

--- Stores every change, or none.
---@return true?
---@return base.Failure? fault
function Store:commit()
  local changed, had_fault = self.changed, self.fault ~= nil
  local succeeded, fault = self:try_writing()
  if not succeeded then
    succeeded, fault = self:try_writing() -- The first try may have made room.
  end
  if succeeded then
    self.changed, self.fault = {}, nil
    self.recovered:resolve()
  else
    self.fault = problem.from(fault)
    self.recovered = had_fault and self.recovered or async.future()
  end
  if had_fault ~= (self.fault ~= nil) then
    log("%s", succeeded and "the store works again" or fault.detail or fault)
  end
  for record in pairs(changed) do
    record:announce()
  end
  return succeeded or nil, self.fault
end

--- Like `commit`, but raises the fault.
function Store:must_commit()
  if not self:commit() then
    error(self.fault)
  end
end

--- Why this record's latest changes are not stored, if they are held up.
---@param record server.Record
---@return base.Failure?
function Store:fault_of(record)
  return self.changed[record] and self.fault or nil
end

function Store:close()
  self:commit()
  self.changed = {}
  self.database:close()
  self.lock:close()
end

return store
