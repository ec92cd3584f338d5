-- Follows docs/guide.md, with a shell script in the place of Claude Code.
local agentrun = require("support.agentrun")
local fake = require("support.fake")
local fs = require("support.fs")
local need = require("support.need")
local shell = require("support.shell")
local tables = require("agentrun.base.tables")

local guide = {}

local PAGE = fs.read(fs.root .. "/docs/guide.md")

--- The blocks of a language between a heading and the next one.
function guide.blocks(heading, language)
  local section = assert((PAGE .. "\n##"):match("# " .. heading .. "\n(.-)\n##"), heading)
  local blocks = {}
  for block in section:gmatch("```" .. language .. "\n(.-)```") do
    table.insert(blocks, block)
  end
  assert(blocks[1], ("%s has no %s block"):format(heading, language))
  return blocks
end

--- Runs a section's commands until one fails. `options` are those of support.agentrun.
function guide.follow(heading, agent_script, options)
  need("sandbox")
  need("offline")
  -- A copy, since the checkout may lie in a home that other users cannot enter.
  local bin = fs.temp_dir({ claude = fake.script(fake.doing(agent_script)) })
  shell.run("install", "-m", "755", agentrun.binary, bin .. "/agentrun")
  return agentrun.run(
    { "-ec", table.concat(guide.blocks(heading, "sh")) },
    tables.merge(options, {
      binary = "/bin/sh",
      path = tables.concat({ bin }, options.path or {}),
      env = tables.merge(options.env or {}, { ANTHROPIC_API_KEY = fake.KEY }),
    })
  )
end

return guide
