-- What Maven and Gradle have in common.

local jvm = {}

jvm.tests = { "**/src/test/", "**/src/*Test/", "**/src/testFixtures/", "**/src/it/" }

--- The project's own classes and resources come before its libraries' on the class path.
-- stylua: ignore
jvm.settings = {
  "junit-platform.properties", "testng.xml", "**/META-INF/services/org.junit.*",
  "**/META-INF/services/org.testng.*", "**/src/main/*/org/junit/", "**/src/main/*/junit/",
  "**/src/main/*/org/hamcrest/", "**/src/main/*/org/assertj/", "**/src/main/*/org/testng/",
}

local METHODS = {
  java = "\n  @Test public void %s() { throw new AssertionError(); }\n",
  kt = "\n  @Test fun %s() { throw AssertionError() }\n",
}

--- A runner's `canary`: one more method in the class that the file is named after.
---@param beside { path: string, text: string }
---@param token string
---@return string?, string?
function jvm.canary(beside, token)
  local class, language = beside.path:match("([%w_]+)%.(%a+)$")
  local text = beside.text
  if METHODS[language] and text:find("@Test%f[%W]") then
    local body = text:match("%f[^\n%z][%l ]*class%s+" .. class .. "%f[^%w_][^{]*{()")
    if body then
      return beside.path, text:sub(1, body - 1) .. METHODS[language]:format(token) .. text:sub(body)
    end
  end
end

return jvm
