-- The manual, in the checkout or where it is installed.
local fs = require("support.fs")

local manual = {}

local function anchors_of(text)
  local anchors = { [""] = true }
  for heading in text:gmatch("\n#+ ([^\n]*)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

--- The links to a file or a heading that is not there. `root` holds the README.
function manual.dead_links(root)
  local pages, dead = { "README.md", "CHANGELOG.md" }, {}
  for _, name in ipairs(fs.list(root .. "/docs")) do
    pages[#pages + 1] = name:find("%.md$") and "docs/" .. name or nil
  end
  for _, page in ipairs(pages) do
    local own = root .. "/" .. page
    for file, anchor in fs.read(own):gmatch("%]%(([%w/._-]*)#?([%w_-]*)%)") do
      local target = file == "" and own or own:match(".*/") .. file
      if not (fs.exists(target) and anchors_of(fs.read(target) or "")[anchor]) then
        table.insert(dead, ("%s: %s#%s"):format(page, file, anchor))
      end
    end
  end
  return dead
end

return manual
