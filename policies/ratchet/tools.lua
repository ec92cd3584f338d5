-- Which of the changed files may decide how a command measures.

local arguments = require("agentrun.policy.arguments")
local shell = require("agentrun.text.shell")

local is_usual = arguments.paths("ratchet", {
  "**/.*",
  "**/.*/**",
  "**/{script,scripts,tools,ci}/**",
  "**/*.{sh,bash,awk,jq,mk,cmake,toml,cfg,ini,gradle,kts,pth}",
  "**/{*.config.*,*rc,tsconfig*.json,biome.json*,package.json,conftest.py,sitecustomize.py}",
  "**/{Makefile,makefile,GNUmakefile,CMakeLists.txt,Justfile,justfile,Rakefile,pom.xml}",
})

local INTERPRETERS = " sh bash dash zsh . source python node tsx deno bun ruby perl lua php awk "

--- A file's name without its folder and its endings.
---@param path string
---@return string
local function stem(path)
  return path:match("[^/]*$"):match("^[^.]*")
end

--- The stems of the programs and scripts that a command starts.
---@param command string
---@return table<string, true>
local function started_by(command)
  local names = {}
  for _, words in ipairs(shell.commands(command)) do
    local program, at = shell.program(words):gsub("(%a)[%d.]+$", "%1"), 2
    while (words[at] or ""):find("^%-") or words[at] == "run" do
      at = at + 1
    end
    local script = INTERPRETERS:find(" " .. program .. " ", 1, true) and words[at]
    for _, name in ipairs({ words[1], script or nil }) do
      names[stem(name)] = true
    end
  end
  return names
end

---@param command string
---@return fun(change: agentrun.Change): boolean
return function(command)
  local started = started_by(command)
  return function(change)
    return change.ignored or is_usual(change.path) or started[stem(change.path)] or false
  end
end
