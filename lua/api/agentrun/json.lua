local json = require("agentrun.core.json")

return {
  array = json.array,
  is_array = json.is_array,
  decode = json.decode,
  encode = json.encode,
  null = json.null,
}
