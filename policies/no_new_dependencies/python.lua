-- pip, setuptools, Poetry, PDM, uv and Pipenv.

local read = require("agentrun.policies.no_new_dependencies.read")

local tokenize = read.tokenizer(read.HASH_COMMENT)

local INDEX_OPTIONS = { "%-i", "%-%-index%-url", "%-%-extra%-index%-url", "%-f", "%-%-find%-links" }
local INCLUDE_OPTIONS = { "%-r", "%-%-requirement" }
local SETUP_LISTS =
  { install_requires = true, setup_requires = true, tests_require = true, extras_require = true }
local REQUIREMENTS_FILES = {
  "/[^/]*requirements[^/]*%.txt",
  "/[^/]*requirements[^/]*%.in",
  "/requirements/[^/]+%.txt",
  "/requirements/[^/]+%.in",
}

--- An index takes Foo_Bar and foo.bar for foo-bar.
---@param name string
---@return string
local function normal(name)
  return (name:lower():gsub("[-_.]+", "-"))
end

---@param url string
---@return string
local function without_revision(url)
  return (url:gsub("(://.*/.*)@.*", "%1"))
end

--- An extra brings packages of its own.
---@param name string
---@param extras string
---@param add dependencies.Add
local function add_extras(name, extras, add)
  for extra in extras:gmatch("[%w_.-]+") do
    add(("%s[%s]"):format(normal(name), normal(extra)))
  end
end

--- One requirement: a name and what may follow it, a path, or a URL.
---@param text string
---@param add dependencies.Add
local function requirement(text, add)
  local name, extras, rest = text:match("^%s*(%w[%w_.-]*)%s*(%b[])%s*(.*)")
  if not name then
    name, rest = text:match("^%s*(%w[%w_.-]*)%s*(.*)")
  end
  if name and (rest == "" or rest:find("^[<>=!~;(@]") or rest:find("^%-%-")) then
    local url = rest:match("^@%s*([^%s;]+)")
    add(read.from(normal(name), url and without_revision(url)))
    add_extras(name, extras or "", add)
  elseif text:find("^%s*%.") or text:find("^%s*%S*/") then
    add(read.from("a package", without_revision(text:match("%S+"))))
  else
    read.refuse(text)
  end
end

---@param line string
---@param options string[]
---@return string?
local function value_of(line, options)
  for _, option in ipairs(options) do
    local value = line:match("^" .. option .. "[%s=]*(%S+)")
    if value then
      return value
    end
  end
end

--- A file that is included is read too, if it has one of the usual names.
---@param name string
---@return boolean
local function is_requirements_file(name)
  for _, pattern in ipairs(REQUIREMENTS_FILES) do
    if ("/" .. name):find(pattern .. "$") then
      return not name:find("://")
    end
  end
  return false
end

---@type dependencies.Reader
local function requirements(text, add)
  for whole in ("\n" .. text):gsub("(%s)#[^\n]*", "%1"):gsub("\\\n", ""):gmatch("%S[^\n]*") do
    local line = whole:gsub("^%-e%s*", ""):gsub("^%-%-editable[%s=]*", "")
    local index, included = value_of(line, INDEX_OPTIONS), value_of(line, INCLUDE_OPTIONS)
    if index then
      add(read.registry(index))
    elseif included and not is_requirements_file(included) then
      add("whatever is in " .. included)
    elseif not line:find("^%-") then
      requirement(line, add)
    end
  end
end

--- A list of requirements, or a table of such lists.
---@param listed table
---@param add dependencies.Add
local function requirement_lists(listed, add)
  for key, item in pairs(listed) do
    if type(item) == "table" then
      requirement_lists(item, add)
    elseif key ~= "include-group" then
      requirements(item, add)
    end
  end
end

--- Packages by name, as Poetry, Pipenv and uv's sources have them.
---@param named table
---@param add dependencies.Add
local function named_packages(named, add)
  for name, wanted in pairs(named) do
    local choices = { {} }
    if type(wanted) == "table" then
      choices = wanted[1] and wanted or { wanted }
    end
    for _, choice in ipairs(name ~= "python" and choices or {}) do
      add(read.from(normal(name), choice.git or choice.url or choice.path or choice.file))
      add_extras(name, table.concat(read.at(choice, "extras"), ","), add)
    end
  end
end

---@param sources table
---@param add dependencies.Add
local function registries(sources, add)
  for _, source in ipairs(sources) do
    add(source.url and read.registry(source.url))
  end
end

---@type dependencies.Reader
local function pyproject(text, add)
  local root = read.toml(text)
  local tool = read.at(root, "tool")
  requirement_lists({
    read.at(root, "project", "dependencies"),
    read.at(root, "project", "optional-dependencies"),
    read.at(root, "dependency-groups"),
    read.at(root, "build-system", "requires"),
    read.at(tool, "uv", "dev-dependencies"),
    read.at(tool, "pdm", "dev-dependencies"),
  }, add)
  for _, environment in pairs(read.at(tool, "hatch", "envs")) do
    requirement_lists(read.at(environment, "dependencies"), add)
    requirement_lists(read.at(environment, "extra-dependencies"), add)
  end
  for _, group in pairs(read.at(tool, "poetry", "group")) do
    named_packages(read.at(group, "dependencies"), add)
  end
  named_packages(read.at(tool, "poetry", "dependencies"), add)
  named_packages(read.at(tool, "poetry", "dev-dependencies"), add)
  named_packages(read.at(tool, "uv", "sources"), add)
  registries(read.at(tool, "poetry", "source"), add)
  registries(read.at(tool, "pdm", "source"), add)
  registries(read.at(tool, "uv", "index"), add)
end

---@type dependencies.Reader
local function pipfile(text, add)
  for section, content in pairs(read.toml(text)) do
    if section == "source" then
      registries(content, add)
    elseif section ~= "requires" and section ~= "scripts" and section ~= "pipenv" then
      named_packages(content, add)
    end
  end
end

---@type dependencies.Reader
local function setup_cfg(text, add)
  local section, is_listing
  for line in ("\n" .. text):gsub("\n%s*[#;][^\n]*", ""):gmatch("[^\n]+") do
    local key, value = line:match("^([^%s=:][^=:]-)%s*[=:]%s*(.*)")
    section = line:match("^%[(.*)%]") or section
    if line:find("^%S") then
      is_listing = key and (SETUP_LISTS[key:gsub("-", "_")] or section == "options.extras_require")
    end
    if is_listing then
      requirements((value or line):gsub("^%s*file:", "-r"), add)
    end
  end
end

---@param tokens string[]
---@param first integer
---@param add dependencies.Add
local function setup_value(tokens, first, add)
  local last = read.expression_end(tokens, first, { [","] = true, ["\n"] = true })
  for index = first, last do
    if not tokens[index]:find('^["%[%](){},:\n]') then
      return add(read.computed(tokens, first, last))
    end
  end
  for index = first, last do
    if read.string(tokens[index]) and tokens[index + 1] ~= ":" then
      requirements(tokens[index]:sub(2), add)
    end
  end
end

--- A list is found under setup()'s own keyword, or in a variable that this keyword is given.
---@type dependencies.Reader
local function setup_py(text, add)
  local tokens, is_list = tokenize(text), setmetatable({}, { __index = SETUP_LISTS })
  for index, token in ipairs(tokens) do
    local value = SETUP_LISTS[token] and tokens[index + 1] == "=" and tokens[index + 2]
    if value and value:find("^[%a_]") and tokens[index + 3] ~= "." then
      is_list[value] = true
    end
  end
  for index, token in ipairs(tokens) do
    local sign = tokens[index + 1]
    if is_list[read.string(token) or token] and (sign == "=" or sign == ":") then
      setup_value(tokens, index + 2, add)
    elseif is_list[token] and (sign == "+" or sign == "." or sign == "[") then
      add(read.computed(tokens, index, read.expression_end(tokens, index, { ["\n"] = true })))
    end
  end
end

---@type dependencies.Readers
local manifests = {
  ["/pyproject%.toml"] = pyproject,
  ["/Pipfile"] = pipfile,
  ["/setup%.cfg"] = setup_cfg,
  ["/setup%.py"] = setup_py,
}
for _, pattern in ipairs(REQUIREMENTS_FILES) do
  manifests[pattern] = requirements
end

return manifests
