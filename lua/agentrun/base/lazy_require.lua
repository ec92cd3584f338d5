-- `require` for a module that most commands never use, since loading is most of a command's start.

--- A stand-in that loads the module when it is first indexed or called. It serves for nothing else:
--- it cannot be changed or iterated, and is no function to `type`.
---@param name string
---@return any
return function(name)
  return setmetatable({}, {
    __index = function(_, key)
      return require(name)[key]
    end,
    __call = function(_, ...)
      return require(name)(...)
    end,
  })
end
