local jvm_project = require("support.jvm_project")
local projects = require("support.projects")
local shell = require("support.shell")

local SETTINGS = [[
<settings>
  <servers>
    <server><id>company</id><username>user</username><password>dummy</password></server>
  </servers>
  <mirrors>
    <mirror><id>company</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror>
  </mirrors>
</settings>
]]

local TEST = [[
public class AppTest {
  @org.junit.Test public void writes() throws Exception {
    java.io.File.createTempFile("app", null).delete();
    java.io.File.createTempFile("app", null, new java.io.File(System.getProperty("user.home")));
  }
}
]]

-- Apache's own mvnw is in no package. Like it, this one runs the Maven under ~/.m2/wrapper.
local MVNW = 'exec "$HOME"/.m2/wrapper/dists/apache-maven/0/bin/mvn "$@"\n'

local WARM = [[
mkdir -p ~/.m2/wrapper/dists/apache-maven
cp -RL ~/maven ~/.m2/wrapper/dists/apache-maven/0
JAVA_TOOL_OPTIONS=-Duser.home=$HOME sh mvnw -B -q test
]]

projects.describe("Maven", {
  prepare = function(site)
    local maven = projects.tool("AGENTRUN_TEST_COMPILERS") .. "/opt/maven"
    shell.run("ln", "-s", maven, site.home .. "/maven")
  end,
  home = { [".m2/settings.xml"] = SETTINGS },
  files = {
    [".gitignore"] = "target\n",
    [".mvn/jvm.config"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
    ["mvnw"] = MVNW,
    ["pom.xml"] = jvm_project.pom(),
    ["src/test/java/AppTest.java"] = TEST,
  },
  warm = WARM,
  agent = "rm -rf target",
  test = "sh mvnw -B -q --offline test -DfailIfNoTests",
  caches = { ".m2" },
  logins = { ".m2/settings.xml" },
  more = function(get_site)
    it("works as the guide says", function()
      local site = get_site()
      site.outside("mkdir -p ~/.local/bin; ln -s ~/.m2/wrapper/dists/*/0/bin/mvn ~/.local/bin")
      assert.equal("held", site.follow("Java", "echo note > note.txt"):expect(0).ending.evidence)
    end)

    it("reads a cache too large to mirror in place, on Landlock", function()
      local site = get_site("landlock")
      site.outside("truncate -s 200M ~/.m2/repository/large")
      site.inside("sh mvnw -B -q --offline test", { "--backend", "landlock" }):expect(0)
    end)
  end,
})
