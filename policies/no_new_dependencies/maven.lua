-- Maven's pom.xml.

local lpeg = require("lpeg")
local read = require("agentrun.policies.no_new_dependencies.read")

local C, Cg, Cs, Ct, P, S, V = lpeg.C, lpeg.Cg, lpeg.Cs, lpeg.Ct, lpeg.P, lpeg.S, lpeg.V

local REPOSITORIES = { repositories = true, pluginRepositories = true }

--- These name an artifact without bringing it in.
local MENTIONS = { project = true, exclusion = true, relocation = true }

---@param opening string
---@param closing string
local function between(opening, closing)
  return opening * (1 - P(closing)) ^ 0 * closing
end

local aside = between("<!--", "-->") + between("<?", "?>")
local name = (1 - S(" \t\n<>/!?")) ^ 1
local attributes = (between('"', '"') + between("'", "'") + (1 - S("<>/"))) ^ 0
local characters = "<![CDATA[" * C((1 - P("]]>")) ^ 0) * "]]>" + Cs((1 - P("<")) ^ 1)
local content = (aside + characters + V("element")) ^ 0 * "</" * Cg(name, "closing") * attributes
local margin = (S(" \t\n") + aside) ^ 0
local document = P({
  margin * V("element") * margin * -1,
  element = Ct("<" * Cg(name, "tag") * attributes * ("/>" + ">" * content * ">")),
})

--- The texts of an element's children by their tags, and the children.
---@param element table
---@return table<string, string>, table[]
local function open(element)
  local texts, children = {}, {}
  for _, child in ipairs(element) do
    if type(child) == "table" then
      local parts = {}
      for _, part in ipairs(child) do
        parts[#parts + 1] = type(part) == "string" and part or nil
      end
      texts[child.tag], children[#children + 1] = table.concat(parts):gsub("%s", ""), child
    end
  end
  if element.closing and element.closing ~= element.tag then
    error(("<%s> is closed by </%s>"):format(element.tag, element.closing), 0)
  end
  return texts, children
end

---@param element table
---@param parent_tag? string
---@param add dependencies.Add
local function visit(element, parent_tag, add)
  local texts, children = open(element)
  if texts.artifactId and not MENTIONS[element.tag] then
    add(("%s:%s"):format(texts.groupId or "org.apache.maven.plugins", texts.artifactId))
  elseif texts.url and REPOSITORIES[parent_tag] then
    add(read.registry(texts.url))
  end
  for _, child in ipairs(children) do
    visit(child, element.tag, add)
  end
end

---@type dependencies.Reader
local function pom(text, add)
  local project, properties = document:match(text) or error("it is not XML", 0), {}
  for _, child in ipairs(select(2, open(project))) do
    if child.tag == "properties" then
      properties = open(child)
    end
  end
  visit(project, nil, function(declared)
    add((declared:gsub("%${(.-)}", properties)))
  end)
end

---@type dependencies.Readers
return { ["/pom%.xml"] = pom, ["/%.mvn/extensions%.xml"] = pom }
