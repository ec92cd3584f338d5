-- The methods of a script's `run`. Each asks the supervisor, which decides.

local change_list = require("agentrun.events.change_list")

---@param argument any
---@param usage string
local function expect_text(argument, usage)
  if type(argument) ~= "string" then
    error(("call it as %s, with a string"):format(usage), 3)
  end
end

--- `read` and `exec`, on the agent's tree or on the old one.
---@param context worker.Context
---@param owner "run"|"run.before"
---@return table
local function tree_methods(context, owner)
  local methods, is_before = {}, owner == "run.before"

  function methods.read(_, name, options)
    expect_text(name, owner .. ":read(path)")
    local marks_secrets = options and options.mark_secrets
    local found, bytes =
      context.ask("read", { name = name, marks_secrets = marks_secrets, is_before = is_before })
    return found.exists and bytes or nil, found.message
  end

  function methods.exec(_, command, options)
    expect_text(command, owner .. ":exec(command)")
    local result, stdout = context.ask("exec", {
      line = command,
      is_before = is_before,
      is_strict = options and options.strict,
      without = options and options.without,
    })
    result.stdout = stdout -- JSON could make it six times as long.
    return result
  end

  return methods
end

---@param context worker.Context
---@param run table
---@return agentrun.Run
return function(context, run)
  local methods = tree_methods(context, "run")

  -- The old tree's checks may still be running, so only a script that looks at them waits.
  methods.before = setmetatable(tree_methods(context, "run.before"), {
    __index = function(_, key)
      return key == "checks" and context.ask("checks_before") or nil
    end,
  })

  function methods.diff(_, options)
    change_list.expect_whole_patch(run.changes, options)
    return (select(2, context.ask("diff")))
  end

  function methods.ask(_, prompt)
    expect_text(prompt, "run:ask(prompt)")
    local reply = context.ask("ask", prompt)
    return reply.answer, reply.problem
  end

  function methods.stop(_, message)
    context.ask("stop", tostring(message or "a script stopped the run"))
  end

  return setmetatable(run, { __index = methods })
end
