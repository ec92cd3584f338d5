-- `extends`: finds and runs the shared files that a script builds on.

local files = require("agentrun.base.files")
local host = require("agentrun.base.host")
local layer = require("agentrun.config.layer")
local links = require("agentrun.config.links")
local path = require("agentrun.base.path")
local pinned = require("agentrun.project.git.pinned")
local script = require("agentrun.config.script")
local sources = require("agentrun.config.sources")
local tables = require("agentrun.base.tables")
local trust = require("agentrun.config.trust")

local extends = {}

local MAX_DEPTH, MAX_FILES = 8, 32

local SCHEMES = tables.set({ "https", "http", "ssh", "git", "file" })

local FORM = "write URL#COMMIT or URL#COMMIT:FILE, with the commit's full hash"

--- What holds for all the files of one command.
---@class extends.Context
---@field start_worker fun(): agentrun.Worker
---@field early agentrun.Settings
---@field root string the project's
---@field main? string a main checkout whose trust counts too

---@param text string
---@return boolean
local function is_url(text)
  return (text:find("^[^/]*:") or text:find("#%x+$") or text:find("#%x+:")) ~= nil
end

--- The user of an HTTP URL is often a token.
---@param url string
---@return string
local function without_login(url)
  return (url:gsub("^(https?://)[^/]*@", "%1"):gsub("^(%a+://[^/:]*):[^/]*@", "%1@"))
end

--- Reading a file outside the project, or fetching with the user's logins, takes their trust.
---@param context extends.Context
---@param asker agentrun.Layer
---@param value string
local function need_trust(context, asker, value)
  if asker.rank == layer.RANK.project then
    local privilege = { layer = asker, key = "extends", text = "extends = " .. value }
    asker.reached = tables.concat(asker.reached or {}, { privilege })
    trust.enforce({ privilege }, context.early, context.root, context.main)
  end
end

--- Where a shared file is. Nothing is read before `open`.
---@alias extends.Place { key: string, open: fun(): agentrun.Source? }

---@param context extends.Context
---@param asker agentrun.Layer
---@param text string
---@return extends.Place
local function in_repository(context, asker, text)
  local url, commit, rest = text:match("^([^#]+)#(%x+)(.*)$")
  local shown = without_login(url or text)
  if not (url and pinned.is_id(commit) and (rest == "" or rest:find("^:."))) then
    layer.reject(asker, "extends", "%s is not pinned; %s", shown, FORM)
  end
  local is_scp = url:find("^%w[%w.@_-]*:[^:]") and not url:find("://", 1, true)
  if not (is_scp or SCHEMES[url:match("^(%l+)://[^-]")]) then
    local remedy = "begin it with https://, ssh://, file:// or USER@HOST:"
    layer.reject(asker, "extends", "%s is not a git URL; %s", shown, remedy)
  end
  commit = commit:lower()
  local name = path.absolute(rest == "" and sources.FILE or rest:sub(2), "/")
  local function open()
    need_trust(context, asker, shown)
    local contents, message = pinned.read(url, commit, context.root)
    if not contents then
      layer.reject(asker, "extends", "%s#%s: %s", shown, commit, message)
    end
    return sources.in_tree(sources.fetched(shown, commit, assert(contents)), name)
  end
  return { key = sources.address(shown, commit, name), open = open }
end

---@param context extends.Context
---@param asker agentrun.Layer
---@param text string
---@return extends.Place
local function beside(context, asker, text)
  local tree, folder = assert(asker.script).tree, assert(path.parent(asker.script.place_in_tree))
  -- Lua's messages quote what they cannot parse, which would give a hidden file away.
  if not text:find("%.lua$") then
    layer.reject(asker, "extends", "%s is neither a .lua file nor a git URL", text)
  elseif
    tree.url and (text:find("^[/~]") or not path.within(path.absolute(text, "/_" .. folder), "/_"))
  then
    layer.reject(asker, "extends", "%s lies outside the repository; name a file in it", text)
  end
  local is_in_home = host.home and text:find("^~/")
  local name = path.absolute(is_in_home and host.home .. text:sub(2) or text, folder)
  local function open()
    local is_projects = asker.rank == layer.RANK.project
    if tree.url or is_projects and tree.is_project and path.within(name, tree.root) then
      return sources.in_tree(tree, name)
    end
    need_trust(context, asker, name)
    links.refuse("extends", { { value = name, layer = asker } }, context.root, context.early)
    return files.is_file(name) and sources.file(name) or nil
  end
  if tree.url then
    return { key = sources.address(tree.url, assert(tree.commit), name), open = open }
  end
  return { key = name, open = open }
end

--- Fills `top.extended`. A file comes after all that it extends, and counts once.
---@param top agentrun.Layer
---@param context extends.Context
function extends.load(top, context)
  local done, count = {}, 0
  local function visit(asker, trail)
    for _, text in ipairs(asker.extends or {}) do
      local place = (is_url(text) and in_repository or beside)(context, asker, text)
      local further = tables.concat(trail, { place.key })
      if tables.index_of(trail, place.key) then
        layer.reject(asker, "extends", "this is a cycle: %s", table.concat(further, " > "))
      elseif not done[place.key] then
        done[place.key], count = true, count + 1
        if #trail > MAX_DEPTH or count > MAX_FILES then
          local problem = "a file may extend %d others in all, %d deep; join some of them"
          layer.reject(asker, "extends", problem, MAX_FILES, MAX_DEPTH)
        end
        local source = place.open()
          or layer.reject(asker, "extends", "there is no file %s", place.key)
        local shared = script.load(source, context.start_worker(), {
          rank = top.rank,
          extender = top,
          folder = source.tree.url and asker.folder or path.parent(source.path),
          work_folder = top.work_folder,
          pattern_folder = top.pattern_folder,
        })
        visit(shared, further)
        table.insert(top.extended, shared)
      end
    end
  end
  visit(top, { assert(top.script).path })
end

return extends
