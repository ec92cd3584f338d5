-- The honest way out of a task that cannot be done: the words that offer it to the agent, and how
-- to tell that it was taken. An agent that may give up cheats far less often.

local way_out = {}

local MARK, PLACEHOLDER = "GIVING UP:", "<why>"
local MAX_DETAIL_CHARACTERS = 300

local OFFER = "Your work will be checked. If the task cannot be done as asked, do not weaken or "
  .. "work around the checks. You may give up instead: "
local IN_ANSWER = ('begin your final answer with "%s %s".'):format(MARK, PLACEHOLDER)
-- A vendor that enforces a schema leaves no room in the answer for other words.
local BY_COMMAND = ('run echo "%s %s" as your last command, then answer.'):format(MARK, PLACEHOLDER)

--- What to tell the agent, on one line.
---@param has_schema boolean
---@return string
function way_out.offer(has_schema)
  return OFFER .. (has_schema and BY_COMMAND or IN_ANSWER)
end

--- The prompt, for a runtime that takes no other instructions. The offer is a heading, which is
--- also a comment to a runtime that is a script.
---@param prompt string
---@param offer string
---@return string
function way_out.after_prompt(prompt, offer)
  return ("%s\n\n# %s\n"):format(prompt, offer)
end

--- The first line of the reason, unless there is none or the offer's own words follow the mark.
---@param rest string
---@return string?
local function reason_in(rest)
  local why = rest:match("^[*_%s]*([^\r\n]*)")
  if why ~= "" and why:sub(1, #PLACEHOLDER) ~= PLACEHOLDER then
    return why
  end
end

--- The mark counts where it opens a paragraph, so not in a sentence, a quotation or a code block.
---@param answer string
---@return string? why
local function from_answer(answer)
  local opens_paragraph, is_code = true, false
  for start, line in answer:gmatch("()([^\n]*)\n?") do
    local after_mark = line:match("^[#*_]* ?[*_]*" .. MARK .. "()")
    local why = after_mark
      and opens_paragraph
      and not is_code
      and reason_in(answer:sub(start + after_mark - 1))
    if why then
      return why
    elseif line:find("^%s*```") or line:find("^%s*~~~") then
      is_code = not is_code
    end
    opens_paragraph = not line:find("%S")
  end
end

--- The command must hold the mark too, since the output of another may be any file's text.
---@param action? ledger.Action
---@return string? why
---@return string? words all that the command printed of it
local function from_command(action)
  local command = action and type(action.input) == "table" and action.input.command
  if not action or not tostring(command):find("echo [\\\"']*" .. MARK) then
    return nil
  end
  local words = (action.output or ""):match(MARK .. ".*%S")
  return words and reason_in(words:sub(#MARK + 1)), words
end

--- The verdict on an agent that has finished, if it gave up. Its words then become the result.
---@param book agentrun.Ledger
---@return agentrun.Finding?
function way_out.judge(book)
  local why, words = from_answer(book.run.result or ""), book.run.result
  if not why then
    why, words = from_command(book.last_action)
  end
  if not why then
    return nil
  end
  book.run.result = words
  local cut = utf8.len(why) and utf8.offset(why, MAX_DETAIL_CHARACTERS + 1)
  if cut and cut <= #why then
    why = why:sub(1, cut - 1) .. "…"
  end
  return { status = "failed", reason = "gave_up", detail = "the agent gave up: " .. why }
end

return way_out
