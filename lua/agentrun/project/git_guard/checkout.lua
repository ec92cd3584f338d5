-- Brings back what belongs to one working tree: HEAD, the index and an unfinished operation.

local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local folders = require("agentrun.project.git_guard.folder")
local fs = require("agentrun.core.fs")
local lazy_require = require("agentrun.base.lazy_require")
local metadata = require("agentrun.project.git_guard.metadata")
local ref_files = require("agentrun.project.git.ref_files")
local settings = require("agentrun.project.git_guard.settings")
local tables = require("agentrun.base.tables")
local tree = require("agentrun.core.tree")

local refs = lazy_require("agentrun.project.git_guard.refs")

local checkout = {}

local text = metadata.text

local GITLINK = tonumber("160000", 8)
local STAGE_SHIFT, STAGE_MASK = 12, 3

local STRATEGIES = { "ort", "recursive", "resolve", "octopus", "ours", "subtree" }

-- stylua: ignore
local PLAIN_FILES = {
  "^[%u_]+_HEAD$", "^MERGE_%u+$", "^AUTO_MERGE$", "^SQUASH_MSG$", "^BISECT_[%u_]+$",
  "^info/exclude$", "^info/sparse%-checkout$",
}

---@class git.CheckoutMerge
---@field refs git.RefMerge that of its repository
---@field sides git.Sides
---@field git_dir string the user's

---@param part git.Part
---@return string? branch
---@return string? commit if HEAD is detached
function checkout.head(part)
  local head = text(part, "HEAD") or ""
  return (ref_files.branch_in(head) or ""):match("^refs/heads/.+"), head:match("^(%x+)\n?$")
end

--- Whether the user's HEAD now is where the agent's is.
---@param merge git.CheckoutMerge
---@return boolean
local function bring_head(merge)
  local store, sides = merge.refs.store, merge.sides
  local branch, commit = checkout.head(sides.agent)
  local base_branch, base_commit = checkout.head(sides.base)
  local head = text(sides.agent, "HEAD")
  if not (branch or commit) or merge.refs.refused[branch] then
    return false
  elseif head == text(sides.user, "HEAD") then
    return true
  elseif head == text(sides.base, "HEAD") then
    return false
  elseif commit and not store:has_whole({ commit .. "^{commit}" }) then
    table.insert(store.job.damaged, "HEAD")
    return false
  end
  local has_user_moved = text(sides.user, "HEAD") ~= text(sides.base, "HEAD")
    or metadata.refs(merge.refs.sides.user)[base_branch]
      ~= metadata.refs(merge.refs.sides.base)[base_branch]
  if has_user_moved and commit then
    refs.divert(store, merge.refs.arrivals, "HEAD", commit, "was moved meanwhile")
  elseif has_user_moved then
    store:notice("HEAD was moved meanwhile, so it has not followed the agent to %s", branch)
  else
    if base_commit then
      store:keep_if_unreachable("HEAD", base_commit, commit)
    end
    folders.write(merge.git_dir, "HEAD", head)
  end
  return not has_user_moved
end

--- For each path, its lines for `git update-index --index-info`.
---@param staged string
---@return table<string, string>
local function entries_of(staged)
  local entries, position = {}, 1
  while position <= #staged do
    local mode, flags, id, name, following = string.unpack("=I4I4zz", staged, position)
    local line = ("%o %s %d\t%s\0"):format(mode, id, flags >> STAGE_SHIFT & STAGE_MASK, name)
    entries[name], position = (entries[name] or "") .. line, following
  end
  return entries
end

--- Has git join the two halves of a split index.
---@param store git.Store
---@param part git.Part
---@param shared_name string
---@return string?
local function join_index(store, part, shared_name)
  local folder = store.job.staging .. "/split"
  failure.need(fs.remove_tree(folder))
  failure.need(files.make_folders(folder))
  for _, name in ipairs({ "index", shared_name }) do
    folders.create(folder, name, text(part, name) or "", part.entries.index.modified_s)
  end
  local env = { GIT_INDEX_FILE = folder .. "/index" }
  return store:try({ "update-index", "--no-split-index", env = env })
    and files.read(env.GIT_INDEX_FILE)
end

--- Nil for an index that is damaged.
---@param merge git.CheckoutMerge
---@param part git.Part
---@return string? staged
---@return string? content
local function read_index(merge, part)
  local content = text(part, "index")
  if not content then
    return "", nil
  end
  local hash = settings.hash(merge.refs.sides.user)
  local index = tree.parse_index(content, hash, 0)
  local shared_id = index and index:shared_id()
  if shared_id then
    content = join_index(merge.refs.store, part, "sharedindex." .. shared_id)
    index = content and tree.parse_index(content, hash, 0)
  end
  return index and index:staged(), content
end

--- What the agent has staged, as input for `git update-index`, and the objects that it names.
--- Where the user has staged something else, that stays.
---@param base table<string, string>
---@param agent table<string, string>
---@param user table<string, string>
---@return string input
---@return string[] ids
local function staged_changes(base, agent, user)
  local lines, ids = {}, {}
  for name, any in pairs(tables.merge(base, agent)) do
    if agent[name] ~= base[name] and user[name] == base[name] then
      local removal = ("0 %s 0\t%s\0"):format(any:match(" (%x+)"), name)
      table.insert(lines, removal .. (agent[name] or ""))
      for mode, id in (agent[name] or ""):gmatch("(%d+) (%x+) %d\t[^%z]*") do
        if tonumber(mode, 8) ~= GITLINK then
          ids[#ids + 1] = id
        end
      end
    end
  end
  return table.concat(lines), ids
end

--- A digest of what a large index stages, unless it is split or damaged.
---@param merge git.CheckoutMerge
---@param part git.Part
---@return string?
local function digest_of_large(merge, part)
  local large, hash = (part.entries.index or {}).spilled, settings.hash(merge.refs.sides.user)
  local index <close> = large and tree.read_index(large:rewound(), large.size, hash, 0)
  return index and not index:shared_id() and index:digest() or nil
end

--- Even `git status` writes the index, and finding that out should not take its size many times.
---@param merge git.CheckoutMerge
---@return boolean
local function is_only_refreshed(merge)
  local digest = digest_of_large(merge, merge.sides.base)
  return digest ~= nil and digest == digest_of_large(merge, merge.sides.agent)
end

---@param merge git.CheckoutMerge
local function bring_index(merge)
  local store, sides = merge.refs.store, merge.sides
  if metadata.is_same(sides.agent, sides.base, "index") or is_only_refreshed(merge) then
    return
  end
  local base, user = read_index(merge, sides.base) or "", read_index(merge, sides.user) or ""
  local agent, content = read_index(merge, sides.agent)
  if not (agent and content) then
    store:notice("the agent removed or damaged the index; yours is as it was")
    return
  elseif agent == base then
    return
  end
  local input, ids = staged_changes(entries_of(base), entries_of(agent), entries_of(user))
  if not settings.is_partial(merge.refs.sides.user) and store:missing(ids)[1] then
    table.insert(store.job.damaged, "the index")
  elseif user == base then
    folders.write(merge.git_dir, "index", content, sides.agent.entries.index.modified_s)
  else
    local env = { GIT_INDEX_FILE = merge.git_dir .. "/index" }
    store:run({ "update-index", "-z", "--index-info", stdin = input, env = env })
  end
end

--- Whether git would run a program, or write outside the project, when it goes on with the
--- operation in this folder.
---@param part git.Part
---@param folder string
---@return boolean
local function runs_command(part, folder)
  local function read(name)
    return "\n" .. (text(part, folder .. "/" .. name) or "")
  end
  local strategy = read("strategy"):match("%S.*%S") or settings.strategy(read("opts"))
  -- These letters begin only --build-fake-ancestor and --unsafe-paths, which `git am` never saves.
  local writes_elsewhere = read("apply-opt"):gsub("['\\]", ""):find("%-%-[bu]") ~= nil
  return writes_elsewhere
    or (read("git-rebase-todo") .. read("todo")):find("\n[^%S\n]*e?xe?c?%s") ~= nil
    or strategy ~= nil and not tables.index_of(STRATEGIES, strategy)
end

--- Those of an operation's folders that the agent has changed so that they would run a program.
---@param sides git.Sides
---@return string[]
function checkout.dangers(sides)
  local changed = {}
  for _, name in ipairs(metadata.differences(sides.base, sides.agent)) do
    changed[name:match("^[^/]*")] = true
  end
  return tables.collect(folders.OPERATIONS, function(folder)
    return changed[folder] and runs_command(sides.agent, folder) and folder
  end)
end

---@param merge git.CheckoutMerge
local function bring_operation(merge)
  local sides, dangers = merge.sides, checkout.dangers(merge.sides)
  for _, name in ipairs(metadata.differences(sides.base, sides.agent)) do
    local top = name:match("^[^/]*")
    local is_state = tables.index_of(folders.OPERATIONS, top)
      or tables.find(PLAIN_FILES, function(pattern)
        return name:find(pattern)
      end)
    local is_free = text(sides.user, name) == text(sides.base, name)
    if is_state and is_free and not tables.index_of(dangers, top) then
      folders.write(merge.git_dir, name, text(sides.agent, name))
    end
  end
  folders.remove_ended_operations(merge.git_dir, "")
end

--- An index and an operation make sense only on the commit that they were made on.
---@param merge git.CheckoutMerge
function checkout.bring_back(merge)
  if bring_head(merge) then
    bring_index(merge)
    bring_operation(merge)
  end
end

return checkout
