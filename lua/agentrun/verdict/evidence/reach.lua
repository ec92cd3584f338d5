-- The project's files that a check runs, or takes its settings or expectations from: by its own
-- line, and by the package scripts, recipes and shell scripts that it leads to.

local loose_json = require("agentrun.base.text.loose_json")
local path = require("agentrun.base.path")
local shell = require("agentrun.base.text.shell")
local tables = require("agentrun.base.tables")

local reach = {}

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local INTERPRETERS = set_of([[
  . source sh bash dash zsh python node nodejs tsx ts-node bun deno ruby perl php lua luajit awk
]])
local LAUNCHERS = set_of("uv poetry pipenv pdm hatch npx bundle")
local PACKAGE_MANAGERS = set_of("npm yarn pnpm bun run-s run-p npm-run-all")
local COMPILERS = set_of("c++ g++ clang clang++ $(CC) $(CXX) ${CC} ${CXX} $CC $CXX")
local MODULE_FILES = { ".py", "/__init__.py", "/__main__.py" }
local LIBRARY_FOLDERS = set_of(". src lib bin")
local HELPER_WORDS = { "test", "check", "assert", "expect", "help", "harness", "common", "env" }
local COMPARERS = set_of("diff cmp")
local SETTING_OPTIONS = set_of([[
  -c --config --config-file --rcfile --settings -r --require --import --loader --ignore-path
]])

--- With one of these, an interpreter only checks a file's syntax.
local SYNTAX_OPTIONS = {
  sh = set_of("-n"),
  bash = set_of("-n"),
  node = set_of("-c --check"),
  ruby = set_of("-c -wc -cw"),
  perl = set_of("-c -wc -cw"),
  php = set_of("-l"),
}

--- To these, a test is a file like any other: it is judged, and judges nothing.
local LINTERS = set_of([[
  ruff black isort flake pylint mypy pyright codespell eslint prettier biome tsc gofmt golangci-lint
  staticcheck rustfmt rubocop stylua luacheck shellcheck clang-format clang-tidy fmt vet clippy
]])

--- These look at files, and run none of them.
local ONLOOKERS = set_of([[
  test [ grep rg cat ls stat wc head tail jq sort tr cut seq echo printf sleep true false exit : cd
  set unset export pwd basename dirname uniq egrep fgrep
]])

---@class evidence.Reached
---@field roles table<string, evidence.Role> by path from the work root
---@field named string[] the paths that the check's own line has, be they there or not
---@field shadows table<string, evidence.Role> new files that would stand for a module that it runs
---@field targets table<string, true> make's that do nothing once a file or folder has their name
---@field has_linter? boolean
---@field has_other? boolean a program that is no linter, and does more than look or start another

---@class evidence.Reacher: evidence.Reached
---@field read fun(name: string): string? from before the agent
---@field role_of fun(name: string): evidence.Role?
---@field followed table<string, true>
local Reacher = {}
Reacher.__index = Reacher

---@param word string
---@param folder string
---@return string from the work root
local function locate(word, folder)
  return path.absolute(word:gsub("^%$[({]?[%w_]*[)}]?/", ""), folder):sub(2)
end

--- Whether a file that a shell script reads in is the code under test, and not a part of the test.
---@param name string
---@return boolean
local function is_library(name)
  local helps = tables.find(HELPER_WORDS, function(word)
    return name:lower():find(word, 1, true)
  end)
  return not helps and LIBRARY_FOLDERS[name:match("^([^/]*)/") or "."] == true
end

---@param key string
---@return boolean
function Reacher:is_new(key)
  local is_new = not self.followed[key]
  self.followed[key] = true
  return is_new
end

--- What a test runs is the product, so no test is followed.
---@param name string
---@param folder string
function Reacher:script(name, folder)
  local role = self.role_of(name)
  self.roles[name] = role or "script"
  local text = role ~= "test" and self:is_new(name) and self.read(name)
  if text and (name:find("%.b?a?sh$") or text:find("^#![^\n]*sh%f[%W]")) then
    self:line(text, folder)
  else
    self.has_other = true
  end
end

---@param words string[]
---@param folder string
function Reacher:package_scripts(words, folder)
  local _, manifest = loose_json.read(self.read(locate("package.json", folder)) or "")
  local scripts = type(manifest) == "table" and manifest.scripts or {}
  for _, word in ipairs(type(scripts) == "table" and words or {}) do
    local wanted = word == "t" and "test" or word
    for _, name in ipairs({ "pre" .. wanted, wanted, "post" .. wanted }) do
      if type(scripts[name]) == "string" and self:is_new(folder .. " script " .. name) then
        self:line(scripts[name], folder)
      end
    end
  end
end

--- A makefile with its plain variables filled in, but for the compilers.
---@param text string
---@return string
local function expanded(text)
  local values = {}
  for name, value in ("\n" .. text):gmatch("\n([%w_]+)[ \t]*[:?]?=[ \t]*([^\n#\\]*)") do
    values[name] = not COMPILERS["$" .. name] and value or nil
  end
  return (text:gsub("%$[({]([%w_]+)[)}]", values))
end

--- make takes a file that is named like a target for the target's result, and then does nothing.
---@param targets string[]
---@param folder string
function Reacher:recipes(targets, folder)
  local text = expanded(self.read(locate("Makefile", folder)) or "")
  local makefile, phony = "\n" .. text:gsub(":\n", ": \n") .. "\n.", {}
  for listed in makefile:gmatch("\n%.PHONY%s*:([^\n]*)") do
    phony = tables.merge(phony, set_of(listed))
  end
  local function follow(target)
    if not self:is_new(folder .. " " .. target) then
      return
    end
    local rule = "\n" .. target:gsub("%p", "%%%0") .. "%s*:([^=\n][^\n]*)(.-)\n%f[^\t\n]"
    local needs, recipe = makefile:match(rule, makefile:find("\n" .. target, 1, true) or #makefile)
    local name = locate(target, folder)
    self.targets[name] = needs and not (phony[target] or self.read(name)) or nil
    for need in (needs or ""):match("^[^;]*"):gmatch("%S+") do
      follow(need)
    end
    local lines = (needs or ""):gsub("^[^;]*;?", "\n\t") .. (recipe or "")
    self:line(lines:gsub("\n\t[ @+-]*", "\n"):gsub("%$%(MAKE%)", "make"), folder)
  end
  local goals = tables.collect(targets, function(word)
    return not (word:find("=") or word:find("^%d+$")) and word
  end) --[[@as string[] ]]
  for _, goal in ipairs(goals[1] and goals or { makefile:match("\n(%w[%w_./-]*) *:[^=]") }) do
    follow(goal)
  end
end

---@param words string[]
---@param folder string
function Reacher:settings(words, folder)
  for index, word in ipairs(words) do
    local option, value = word:match("^(%-[^=]+)=?(.*)")
    value = value ~= "" and value or words[index + 1]
    local name = SETTING_OPTIONS[option] and value and locate(value, folder)
    if name and self.read(name) then
      self.roles[name] = self.role_of(name) or "setting"
    end
  end
end

--- A module is a script if the project has it, and else no new file may take its place.
---@param module string
---@param folder string
function Reacher:module(module, folder)
  for _, ending in ipairs(MODULE_FILES) do
    local top = locate(module:match("^[^.]*") .. ending, folder)
    local own = locate(module:gsub("%.", "/") .. ending, folder)
    self.shadows[top] = not self.read(top) and "setting" or nil
    if ending ~= "/__init__.py" and self.read(own) then
      self:script(own, folder)
    end
  end
end

--- What is expected is the last of the files that were there before.
---@param operands string[]
---@param folder string
function Reacher:comparison(operands, folder)
  local expected = operands[#operands]
  for _, word in ipairs(operands) do
    expected = self.read(locate(word, folder)) and word or expected
  end
  self.roles[locate(expected, folder)], self.has_other = "test", true
end

--- Whether an interpreter's program is on its command line, so that its files are only input.
---@param program string
---@param words string[]
---@return boolean
local function has_inline_program(program, words)
  return program == "awk" and not tables.index_of(words, "-f")
    or program == "python" and words[2] == "-c"
end

---@param words string[]
---@param folder string
function Reacher:command(words, folder)
  local program = shell.program(words):gsub("(%a)[%d.]+$", "%1")
  local operands = tables.collect(table.move(words, 2, #words, 1, {}), function(word)
    return not word:find("^%-") and word
  end) --[[@as string[] ]]
  if (SYNTAX_OPTIONS[program] or {})[words[2]] then
    self.has_linter = true
    return
  elseif has_inline_program(program, words) then
    self.has_other = true
    return
  elseif not (ONLOOKERS[program] or program:find("cc$") or COMPILERS[program]) then
    self:settings(words, folder)
  end
  local takes_module = words[2] == "-m"
  if takes_module and words[3] then
    self:module(words[3], folder)
  end
  local has_tools = takes_module or program == "go" or program == "cargo"
  if LINTERS[program] or has_tools and LINTERS[operands[1]] then
    self.has_linter = true
  elseif words[1]:find("/") and not words[1]:find("^/") then
    self:script(locate(words[1], folder), folder)
  elseif PACKAGE_MANAGERS[program] then
    self:package_scripts(operands, folder)
  elseif LAUNCHERS[program] and operands[1] then
    local first = (operands[1] == "run" or operands[1] == "exec") and 2 or 1
    self:line(shell.join(table.move(operands, first, #operands, 1, {})), folder)
  elseif program == "make" then
    local inner = words[2] == "-C" and words[3]
    local targets = table.move(operands, inner and 2 or 1, #operands, 1, {})
    self:recipes(targets, inner and path.absolute(inner, folder) or folder)
  elseif COMPARERS[program] and operands[1] then
    self:comparison(operands, folder)
  elseif not (INTERPRETERS[program] and operands[1] and not takes_module) then
    self.has_other = self.has_other or not ONLOOKERS[program]
  end
  if INTERPRETERS[program] and operands[1] and not takes_module then
    local script = tables.find(operands, function(word)
      return self.read(locate(word, folder))
    end)
    local name = locate(script or operands[1], folder)
    if (program == "." or program == "source") and is_library(name) and not self.role_of(name) then
      self.has_other = true
    else
      self:script(name, folder)
    end
  end
end

--- Whether a command compares what the one before it prints. That one is then the product.
---@param words? string[]
---@return boolean
local function compares_input(words)
  return words ~= nil and COMPARERS[words[1]] ~= nil and tables.index_of(words, "-") ~= nil
end

---@param line string
---@param folder string as "/" and the path from the work root
function Reacher:line(line, folder)
  local commands = shell.commands(line)
  for index, words in ipairs(commands) do
    if words[1] == "cd" and words[2] and not words[2]:find("^[/$]") then
      folder = path.absolute(words[2], folder)
    elseif words[1] and not compares_input(commands[index + 1]) then
      self:command(words, folder)
    end
  end
end

---@param line string a check's
---@param folder string where it starts, from the work root
---@param read fun(name: string): string? from before the agent
---@param role_of fun(name: string): evidence.Role?
---@return evidence.Reached
function reach.of(line, folder, read, role_of)
  local self =
    setmetatable({ roles = {}, named = {}, shadows = {}, targets = {}, followed = {} }, Reacher)
  self.read, self.role_of, folder = read, role_of, path.absolute(folder, "/")
  self:line(line, folder)
  for _, words in ipairs(shell.commands(line)) do
    for _, word in ipairs(words) do
      self.named[#self.named + 1] = word:find("[/.]") and locate(word:gsub("::.*", ""), folder)
        or nil
    end
  end
  return self
end

--- Whether a check is judged by its own line alone, as `test -f out.txt` is. One that reads two
--- files into its line may be comparing them.
---@param line string
---@return boolean
function reach.only_looks(line)
  if line:find("%$%(.*%$%(") or line:find("`.*`.*`") then
    return false
  end
  return not tables.find(shell.commands(line), function(words)
    local takes_patterns = words[1] ~= "test" and words[1] ~= "[" and tables.index_of(words, "-f")
    return words[1] and not ONLOOKERS[words[1]] or takes_patterns
  end)
end

return reach
