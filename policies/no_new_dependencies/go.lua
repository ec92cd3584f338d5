-- Go's modules.

local read = require("agentrun.policies.no_new_dependencies.read")

local OTHER_DIRECTIVES = " module go toolchain godebug exclude retract tool ignore use "

---@type dependencies.Reader
local function go_mod(text, add)
  local block
  for line in text:gsub("//[^\n]*", ""):gsub('["`]', ""):gmatch("%S[^\n]*") do
    local directive, rest = block, line
    if not block then
      directive, rest = line:match("^(%l*)%s*(.*)")
    end
    if rest:find("^%(%s*$") then
      block = directive
    elseif rest:find("^%(?%s*%)%s*$") then
      block = nil
    elseif directive == "require" then
      add(rest:match("^(%S+)%s+%S+%s*$") or read.refuse(line))
    elseif directive == "replace" then
      local name, source = rest:match("^(%S+).*=>%s*(%S+)")
      add(read.from(name or read.refuse(line), source ~= name and source or nil))
    elseif not OTHER_DIRECTIVES:find(" " .. directive .. " ", 1, true) then
      read.refuse(line)
    end
  end
end

---@type dependencies.Readers
return { ["/go%.mod"] = go_mod, ["/go%.work"] = go_mod }
