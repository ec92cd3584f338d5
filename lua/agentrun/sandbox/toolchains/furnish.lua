-- Gives one sandbox its caches, in the best way that its back end has. Whatever commands write to
-- them lies in that sandbox's own folder, so no other sandbox sees it.

local backends = require("agentrun.sandbox.backends")
local files = require("agentrun.base.files")
local fs = require("agentrun.core.fs")
local host = require("agentrun.base.host")
local lazy_require = require("agentrun.base.lazy_require")
local path = require("agentrun.base.path")
local programs = require("agentrun.sandbox.programs")
local tables = require("agentrun.base.tables")

local mirror = lazy_require("agentrun.sandbox.toolchains.mirror")
local overlay = lazy_require("agentrun.sandbox.overlay")
local wrapper = lazy_require("agentrun.sandbox.toolchains.wrapper")

--- In the private home: where a user's cache is mounted when a stand-in has taken its path.
local ASIDE = ".host-caches"

---@class toolchains.Furnished
---@field plan agentrun.Plan
---@field env table<string, string>
---@field caveats string[]
---@field mirrored integer the entries that stand in for caches

---@class toolchains.Site: toolchains.Furnished
---@field backend string
---@field can sandbox.Abilities
---@field folder string
---@field home string the private one, as commands see it

---@param site toolchains.Site
---@param variables? toolchains.Variables
---@param places table<string, string>
local function add_variables(site, variables, places)
  for name, template in pairs(variables or {}) do
    site.env[name] = template:gsub("[${][%w_]+}?", function(word)
      if word:find("^%$") then
        return host.env[word:sub(2)] or ""
      end
      return word == "{home}" and site.home or places[word:sub(2, -2)]
    end)
  end
end

--- A home that is reused may hold links, which must not lead us out of it.
---@param site toolchains.Site
---@param inside string
---@param target string
local function link_in_home(site, inside, target)
  local link = path.join(site.folder, "home/" .. inside)
  local parent = assert(path.parent(link))
  if files.resolve(parent) == parent and files.make_folders(parent) then
    fs.symlink(target, link)
  end
end

---@param rules agentrun.Rules
---@param folder string
---@return boolean
local function hides_within(rules, folder)
  return tables.find(rules:list(), function(rule)
    return rule.intent == "hide" and path.within(rule.path, folder)
  end) ~= nil
end

---@param site toolchains.Site
---@param note toolchains.Note
---@param real string
---@param own string
local function wrap(site, note, real, own)
  local plan, folder = site.plan, own .. ".bin"
  local program = programs.find(note.program, programs.folders(plan.search_path))
  if program and files.make_folders(folder) then
    local script = wrapper(note, program, real, own)
    files.write_atomic(path.join(folder, note.program), script, files.ORDINARY_FOLDER)
    plan.rules:show(folder)
    plan.search_path = folder .. ":" .. plan.search_path
  end
end

---@param site toolchains.Site
---@param real string
---@param stand_in toolchains.StandIn
---@param own string a folder for it, which an earlier sandbox may have filled
---@return string writable where commands find the stand-in
local function place_stand_in(site, real, stand_in, own)
  local rules, seen_at, failure = site.plan.rules, real, nil
  if site.can.mount then
    seen_at = ("%s/%s/%s"):format(site.home, ASIDE, path.base(own))
  end
  local is_new = not fs.lstat(own)
  files.make_folders(own)
  if site.can.mount and hides_within(rules, real) then
    failure = "a part of it is hidden"
  elseif is_new then
    local is_all_shown = not hides_within(rules, real)
    local function shows(name)
      return is_all_shown or rules:shows(name)
    end
    local count
    count, failure = mirror({
      real = real,
      seen_at = seen_at,
      to = own,
      stand_in = stand_in,
      is_offline = assert(site.plan.toolchains).is_offline,
      shows = shows,
    })
    site.mirrored = site.mirrored + count
  end
  if failure then
    local caveat = "the cache %s starts empty, since there is no overlay here and %s"
    table.insert(site.caveats, caveat:format(real, failure))
  end

  local writable = site.can.mount and real or own
  rules:set("write", writable)
  if site.can.mount then
    assert(rules:governing(real)).source = own
  elseif stand_in.noted_in then
    wrap(site, stand_in.noted_in, real, own)
  end
  if site.can.mount and not failure then
    rules:set("read", seen_at)
    assert(rules:governing(seen_at)).source = real
  end
  add_variables(site, stand_in.env, { path = writable, real = seen_at })
  return writable
end

---@param site toolchains.Site
---@param real string
---@return boolean
local function can_overlay(site, real)
  return not overlay.obstacle({
    backend = site.backend,
    scratch = assert(site.plan.scratch),
    search_path = table.concat(site.plan.trusted_folders, ":"),
  }, real)
end

--- One that an earlier sandbox has left stays.
---@param site toolchains.Site
---@param inside string
---@param real string
local function copy_to_home(site, inside, real)
  local original <close> = io.open(real, "rb")
  local copy = original and fs.open_beneath(site.folder, "home/" .. inside, "w")
  if original and copy then
    files.fill(copy, original)
  end
end

---@param site toolchains.Site
---@param found toolchains.FoundCache
---@param own string
local function place_cache(site, found, own)
  local cache, real, rules = found.cache, found.real, site.plan.rules
  local inside = cache.path:sub(#"~/" + 1)
  local usual = path.join(site.home, inside)
  local used = usual
  if real and not rules:shows(real) then
    real = nil
  elseif real and files.is_file(real) then
    rules:unset(real)
    copy_to_home(site, inside, real)
  elseif real then
    local is_shared = rules:opens(real)
    used = real
    if not is_shared and can_overlay(site, real) then
      rules:overlay({ path = real, upper = own })
    elseif not is_shared and cache.without_overlay then
      used = place_stand_in(site, real, cache.without_overlay, own)
    end
  end
  if used ~= usual then
    link_in_home(site, inside, used)
  end
  add_variables(site, cache.env, { path = used, real = real or used })
end

---@param plan agentrun.Plan
---@param backend string
---@param folder? string holds the sandbox's private places
---@return toolchains.Furnished
return function(plan, backend, folder)
  local needs, can = plan.toolchains, backends.can(backend)
  if not (needs and plan.home and plan.scratch and folder and can.confine) then
    return { plan = plan, env = {}, caveats = {}, mirrored = 0 }
  end
  ---@type toolchains.Site
  local site = {
    plan = needs.caches[1] and tables.merge(plan, { rules = plan.rules:copy() }) or plan,
    env = {},
    caveats = {},
    mirrored = 0,
    backend = backend,
    can = can,
    folder = folder,
    home = (can.mount or can.run_image) and plan.home or path.join(folder, "home"),
  }
  for index, found in ipairs(needs.caches) do
    place_cache(site, found, ("%s/caches/%d"):format(folder, index))
  end
  for _, found in ipairs(needs.interpreters) do
    local real = fs.realpath(found.target)
    if real and (can.run_image or not plan.rules:shows(real)) then
      add_variables(site, found.interpreter.env_if_hidden, {})
    end
  end
  return site
end
