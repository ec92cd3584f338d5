-- The number that a command has printed.

--- From here on, a shell's exit code means that a program was not found, or was killed.
local FIRST_SHELL_CODE = 126

---@param line? string
---@return number?
local function bare_number(line)
  return tonumber((line or ""):match("^%s*(%-?[%d.]+)%s*%%?%s*$") or "")
end

--- The only number in the output, or else one that has the last line to itself. Under a column of
--- numbers, as grep gives for several files, the last is not the total.
---@param output string
---@return number?
local function find_number(output)
  local numbers, lines = {}, {}
  for number in output:gmatch("%-?%.?%d+%.?%d*") do
    table.insert(numbers, number)
  end
  for line in output:gmatch("%S[^\n]*") do
    table.insert(lines, line)
  end
  if #numbers == 1 then
    return tonumber(numbers[1])
  elseif not bare_number(lines[#lines - 1]) then
    return bare_number(lines[#lines])
  end
end

---@param result agentrun.ExecResult
---@return number? number
---@return string? problem
return function(result)
  local number, code = find_number(result.stdout), result.exit_code
  local said = (result.stderr .. result.stdout):sub(-300):match("^%s*(.-)%s*$")
  if not code then
    return nil, "it was killed, or took longer than --check-timeout"
  elseif code >= FIRST_SHELL_CODE or not number and code ~= 0 then
    return nil, ("it exited with code %d\n%s"):format(code, said)
  elseif not number then
    return nil, "it must print one number, or end with a line that holds only that\n" .. said
  end
  return number
end
