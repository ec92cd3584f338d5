-- What a Maven or Gradle project needs to build from Debian's repository of Java libraries.
local shell = require("support.shell")

local jvm_project = {}

jvm_project.REPOSITORY = "file:///usr/share/maven-repo"
jvm_project.QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

local POM = [[
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>app</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <argLine>%s</argLine>
  </properties>
  <dependencies>
    <dependency>
      <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
    </dependency>
  </dependencies>
  <build><plugins>%s</plugins></build>
</project>
]]

--- With each plugin at the newest version that Debian has.
function jvm_project.pom()
  local found = {}
  for _, name in ipairs({ "resources", "compiler", "surefire" }) do
    local folder = ("/usr/share/maven-repo/org/apache/maven/plugins/maven-%s-plugin"):format(name)
    local version = shell.try("sh", "-c", 'ls -v "$0" | tail -n 1', folder)
    local plugin = "<plugin><artifactId>maven-%s-plugin</artifactId><version>%s</version></plugin>"
    table.insert(found, plugin:format(name, version))
  end
  return POM:format(jvm_project.QUICK_START, table.concat(found))
end

jvm_project.SETTINGS = ([[
<settings>
  <mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>%s</url></mirror></mirrors>
</settings>
]]):format(jvm_project.REPOSITORY)

jvm_project.BUILD_GRADLE = ([[
plugins { id "java" }
repositories { maven { url = "%s" } }
dependencies { testImplementation "junit:junit:4.x" }
]]):format(jvm_project.REPOSITORY)

return jvm_project
