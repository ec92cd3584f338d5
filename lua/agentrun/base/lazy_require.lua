-- `require` for a module that most commands never use, since loading is most of a command's start.

--- A stand-in that loads the module when it is first indexed or called. It serves for nothing else:
--- it cannot be changed or iterated, and is no function to `type`.
---@param name string
---@return any
return function(name)
  local meta = {}
  function meta.__index(_, key)
    local module = require(name)
    meta.__index = module -- From now on a field costs no call.
    return module[key]
  end
  function meta.__call(_, ...)
    return require(name)(...)
  end
  return setmetatable({}, meta)
end
