--- Makes a branch in the user's repository from the work that a run has kept. It adds objects and
--- sets one ref: no file, index or HEAD is touched. Each function raises a failure.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local git = require("agentrun.project.git.tools")
local indexes = require("agentrun.project.git.index")
local path = require("agentrun.base.path")
local read_author = require("agentrun.project.branch.author")
local scratches = require("agentrun.base.scratch")
local users_git = require("agentrun.project.git.users_git")
local works = require("agentrun.project.branch.work")

local need = failure.need

local branch = {}

--- Signing may wait for a passphrase or a touch.
local COMMIT_TIMEOUT_S = 300

local HEADS = "refs/heads/"

---@class branch.Target
---@field repository agentrun.Repository
---@field open_box git.OpenBox
---@field name string
---@field tip? string where the branch must be, in order to be advanced; without it, it must be new

---@param tools git.Tools
---@param target branch.Target
local function expect_free(tools, target)
  local git_dir, name = target.repository.git_dir, target.name
  local ref, tip = HEADS .. name, nil
  local is_valid = not (name:find("^%-") or name:find("^refs/") or name == "HEAD" or name == "@")
    and tools:try(git.command(git_dir, { "check-ref-format", ref }))
  need(is_valid, "git takes no such name for a branch; choose another")

  local heads = { "for-each-ref", "--format=%(objectname) %(refname)", HEADS }
  for id, other in tools:run(git.command(git_dir, heads)):gmatch("(%x+) ([^\n]+)") do
    if other == ref then
      tip = id
    elseif path.within(other, ref) or path.within(ref, other) then
      local problem = "the branch %s is in its way; choose another name"
      failure.raise(failure.SYSTEM, problem, other:sub(#HEADS + 1))
    end
  end
  need(target.tip or not tip, "it exists already; choose another name")
  need(
    tip == target.tip,
    "it has been moved or deleted since the run that made it; choose another name"
  )

  local checkouts = tools:run(git.command(git_dir, { "worktree", "list", "--porcelain" }))
  local is_checked_out = checkouts:find("\nbranch " .. ref .. "\n", 1, true)
  need(not is_checked_out, "it is checked out; switch to another branch, or choose another name")
end

--- Finds what would keep the branch from being made, as far as that can be known beforehand.
---@param target branch.Target
---@param revision string where the work is to start
---@return string base its commit
function branch.expect(target, revision)
  local tools <close> = git.tools(target.open_box)
  local lookup = { "rev-parse", "--verify", "--end-of-options", revision .. "^{commit}" }
  local base, message = tools:try(git.command(target.repository.git_dir, lookup))
  if not base and revision == "HEAD" and tostring(message):find("single revision") then
    message = "there is no commit to start from; make a first one"
  end
  need(base, message)
  expect_free(tools, target)
  read_author(target.repository)
  return (assert(base):match("%x+"))
end

---@param run_folder string
---@param repository agentrun.Repository
local function add_large_files(run_folder, repository)
  local kept = path.join(run_folder, works.LARGE)
  for _, id in ipairs(files.names(kept)) do
    local folder = ("%s/lfs/objects/%s/%s"):format(
      repository.common_dir,
      id:sub(1, 2),
      id:sub(3, 4)
    )
    if id:find("^%x+$") and not fs.lstat(path.join(folder, id)) then
      local content <close> = need(io.open(path.join(kept, id), "rb"))
      need(files.make_folders(folder, files.ORDINARY_FOLDER))
      need(files.write_atomic(path.join(folder, id), content, files.ORDINARY_FILE))
    end
  end
end

--- The keys are outside any sandbox, so this is the user's own git.
---@param work branch.Work
---@param repository agentrun.Repository
---@param author branch.Author
---@param blank string
---@return string tip
local function commit_all(work, repository, author, blank)
  local own <close> = users_git.open(repository.root, blank, COMMIT_TIMEOUT_S)
  local tip, sign = work.base, author.signs and "--gpg-sign" or "--no-gpg-sign"
  author.env.GIT_OBJECT_DIRECTORY = repository.common_dir .. "/objects"
  for _, step in ipairs(work.commits) do
    local command = { "commit-tree", sign, "-p", tip, step.tree }
    command.env, command.stdin = author.env, step.message
    local result = need(own:capture(command))
    local said = result.stderr:sub(-500):gsub("%s+", " "):match("^ ?(.-) ?$")
    tip =
      need(result.exit_code == 0 and result.stdout:match("^%x+"), "git could not commit: " .. said)
  end
  return tip
end

---@param target branch.Target
---@param work branch.Work
---@param run_folder string
---@return agentrun.Delivery
function branch.make(target, work, run_folder)
  local repository = target.repository
  local scratch <close> = need(scratches.create(repository.root))
  local blank = git.make_blank(path.join(scratch.path, "commits.git"), indexes.hash_of(repository))
  local pack = path.join(scratch.path, "objects.pack") -- No sandbox shows the record.
  local kept <close> = need(io.open(path.join(run_folder, works.PACK), "rb"))
  need(files.write_atomic(pack, kept))

  local paths = { read = { scratch.path }, write = { repository.common_dir } }
  local tools <close> = git.tools(target.open_box, paths)
  local function in_repository(...)
    return git.command(repository.git_dir, { ... })
  end
  expect_free(tools, target)
  local author = read_author(repository)
  tools:run(git.with_input(pack, in_repository("unpack-objects", "-q")))
  add_large_files(run_folder, repository)
  local tip = commit_all(work, repository, author, blank)

  expect_free(tools, target)
  local ref, reason = HEADS .. target.name, "agentrun: run " .. path.base(run_folder)
  local update = in_repository("update-ref", "--no-deref", "-m", reason, ref, tip, target.tip or "")
  update.env = {
    GIT_COMMITTER_NAME = author.env.GIT_COMMITTER_NAME,
    GIT_COMMITTER_EMAIL = author.env.GIT_COMMITTER_EMAIL,
  }
  tools:run(update)
  return {
    branch = target.name,
    commit = tip,
    base = work.base,
    commits = #work.commits,
    kept_commits = work.are_agents,
    signed = author.signs and work.commits[1] ~= nil,
  }
end

return branch
