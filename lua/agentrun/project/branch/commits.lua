--- The commits that the agent has made in its draft, and what they hold that its change does not.
--- The draft's git folder is hostile, so they are read from a copy whose ids git has worked out.
local failure = require("agentrun.base.failure")
local files = require("agentrun.base.files")
local git = require("agentrun.project.git.tools")
local patch = require("agentrun.base.text.patch")
local tables = require("agentrun.base.tables")

local need = failure.need

local commits = {}

local MAX_COMMITS = 100
local MAX_PATCH_BYTES = 16 << 20

--- What a file has held only between two commits.
---@class branch.Passing
---@field path string from the repository's root
---@field text string the lines

---@class branch.AgentCommits
---@field steps branch.Step[] the oldest first, with the messages as they were written
---@field passing branch.Passing[]
---@field patch string of each commit in turn, if there are several

--- A patch in which every file is text, so that nothing in it is hidden from a search.
---@param stage branch.Stage
---@param old string
---@param new string
---@return string
local function patch_between(stage, old, new)
  local output = stage.blank .. "/patch"
  stage:ask({ "diff-tree", "-r", "--patch", "--text", old, new, stdout_path = output })
  return need(files.read(output, MAX_PATCH_BYTES))
end

--- Copies what the draft's HEAD has beyond the stage's parent.
---@param stage branch.Stage
---@return string? head nil if it is that parent
local function fetch_head(stage)
  local tools, git_dir = stage:open_tools(), stage.root .. "/.git"
  local env = stage.borrowing
  local lookup = { "rev-parse", "--verify", "HEAD^{commit}", env = env }
  local head = tools:run(git.command(git_dir, lookup)):match("^%x+")
  if head == stage.parent then
    return nil
  end
  local pack = stage.blank .. "/agent.pack"
  local command = { "pack-objects", "--quiet", "--revs", "--stdout", "--window=0" }
  command.env, command.stdin, command.stdout_path =
    env, ("%s\n^%s\n"):format(head, stage.parent), pack
  tools:run(git.command(git_dir, command))
  tools:run(git.with_input(pack, git.command(stage.blank, { "unpack-objects", "-q", "--strict" })))
  return head
end

--- The commits from the stage's parent to a head. They must form one line.
---@param stage branch.Stage
---@param head string
---@return branch.Step[]
local function line_to(stage, head)
  local steps, id = {}, head
  while id ~= stage.parent do
    need(#steps < MAX_COMMITS, ("there are over %d"):format(MAX_COMMITS))
    local header, message = stage:ask({ "cat-file", "commit", id }):match("^(.-\n)\n(.*)")
    local tree, parent = (header or ""):match("^tree (%x+)\nparent (%x+)\nauthor ")
    need(tree, "they do not follow in one line from where the run began")
    table.insert(steps, 1, { tree = tree, message = message })
    id = parent
  end
  return steps
end

--- Sums up each file of a patch as a set: its lines, each after its "+" or "-".
---@param text string
---@return table<string, table<string, true>> by path
local function marks_of(text)
  local marks = {}
  for _, file in ipairs(patch.files(text)) do
    marks[file.path] = marks[file.path] or {}
    for _, hunk in ipairs(file.hunks) do
      for _, line in ipairs(hunk.lines) do
        marks[file.path][line.kind .. line.text] = true
      end
    end
  end
  return marks
end

--- The files of the commits' patches, cut down to what the whole change does not show.
---@param each string
---@param whole string
---@return branch.Passing[]
local function passing_files(each, whole)
  local shown = marks_of(whole)
  return tables.collect(patch.files(each), function(file)
    local known, passing = shown[file.path], {}
    for _, hunk in ipairs(file.hunks) do
      for _, line in ipairs(hunk.lines) do
        if line.kind == "+" and not (known and known["+" .. line.text]) then
          table.insert(passing, line.text)
        end
      end
    end
    return (not known or passing[1]) and { path = file.path, text = table.concat(passing, "\n") }
  end)
end

--- Raises a failure that says why they cannot be kept.
---@param stage branch.Stage
---@param tree string the one that is judged
---@return branch.AgentCommits? nil if it has made none
function commits.read(stage, tree)
  local head = fetch_head(stage)
  if not head then
    return nil
  end
  local steps = line_to(stage, head)
  need(steps[#steps].tree == tree, "they do not lead to the files that were judged")
  if not steps[2] then
    return { steps = steps, passing = {}, patch = "" }
  end
  local patches, previous, bytes = {}, stage.parent, 0
  for number, step in ipairs(steps) do
    patches[number], previous = patch_between(stage, previous, step.tree), step.tree
    bytes = bytes + #patches[number]
    need(bytes <= MAX_PATCH_BYTES, "they are too large to look through")
  end
  local each = table.concat(patches)
  local passing = passing_files(each, patch_between(stage, stage.parent, tree))
  return { steps = steps, passing = passing, patch = each }
end

return commits
