-- Bundler and RubyGems.

local lpeg = require("lpeg")
local read = require("agentrun.policies.no_new_dependencies.read")

local P = lpeg.P

local block_comment = "=begin" * (1 - P("\n=end")) ^ 0 * "\n=end"
local tokenize = read.tokenizer(read.HASH_COMMENT + block_comment)

local STATEMENT_ENDS = { ["\n"] = true, [";"] = true, ["do"] = true }
local SOURCES = { git = true, github = true, path = true, source = true }
local DECLARING = {
  gem = true,
  add_dependency = true,
  add_runtime_dependency = true,
  add_development_dependency = true,
}

--- The value of `git: "…"`, `:git => "…"` or the like.
---@param tokens string[]
---@param first integer
---@param last integer
---@return string?
local function source_in(tokens, first, last)
  for index = first, last - 2 do
    if SOURCES[tokens[index]] then
      local value = tokens[index + (tokens[index + 1] == ":" and 2 or 3)]
      return read.string(value) or value
    end
  end
end

---@type dependencies.Reader
local function program(text, add)
  local tokens = tokenize((text:gsub("%%q<([%w_.-]+)>", "'%1'")))
  for index, token in ipairs(tokens) do
    local start = index + 1
    while tokens[start] == "(" or tokens[start] == "\n" and start > index + 1 do
      start = start + 1
    end
    local name = read.string(tokens[start])
    local has_argument = name or (tokens[start] or ""):find("^[%a_%%*]")
    if DECLARING[token] and has_argument and tokens[index - 1] ~= ":" then
      local last = read.expression_end(tokens, index, STATEMENT_ENDS)
      if name and not name:find("#{") and tokens[start + 1] ~= "+" then
        add(read.from(name, source_in(tokens, start, last)))
      else
        -- What a loop goes through stands before the call, so all of the file counts.
        add(read.computed(tokens, index, last))
        for _, word in ipairs(tokens) do
          local candidate = word:match('^"?(%a[%w_-]*)$')
          add(candidate and "perhaps " .. candidate)
        end
      end
    elseif SOURCES[token] and name and tokens[index - 1] ~= "." then
      add(read.registry(name))
    elseif token == "eval_gemfile" then
      add(read.computed(tokens, index, read.expression_end(tokens, index, STATEMENT_ENDS)))
    end
  end
end

---@type dependencies.Readers
return { ["/Gemfile"] = program, ["/gems%.rb"] = program, ["%.gemspec"] = program }
