-- need(name), called inside a test, skips the test with a reason if the machine lacks something.
-- Under CI it fails instead, so that a green run has left nothing out.
--
--   "sandbox"       bubblewrap, allowed to make namespaces; on macOS, Seatbelt
--   "landlock"      a kernel with Landlock
--   "agents"        the pinned agent CLIs; returns their folder, for PATH
--   "acpx"          the pinned acpx and the ACP SDK; returns their npm prefix
--   "sandbox_agent" the pinned Sandbox Agent SDK and server; returns their npm prefix
--   "mcp"           MCP's pinned conformance suite and SDK; returns the folder that has both
--   "kubernetes"    the pinned control plane, etcd and kubectl; returns their folder
--   "compilers"     the pinned Go, Rust, Gradle and Maven; returns their prefix
--   "kernel"        Debian's kernel for virtual machines; returns its path
--   "docker"        Debian's docker, unpacked; returns the folder that has its bin and sbin
--   "offline"       a network that has only loopback, as scripts/test provides
--   "junit_schema"  Jenkins's schema for JUnit reports; returns its path
--   otherwise       a program on PATH; returns its path
local fs = require("support.fs")
local shell = require("support.shell")

local probes = {}

function probes.sandbox()
  if shell.run("uname") == "Darwin" then
    return shell.try("sandbox-exec", "-p", "(version 1)(allow default)", "true")
  end
  return shell.try("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true")
end

function probes.landlock()
  return require("agentrun.core.sandbox").landlock_abi() > 0, "this kernel has none"
end

function probes.offline()
  local links = shell.try("ip", "-oneline", "link", "show", "up") or ""
  return links:find("^%d+: lo:[^\n]*$"), "run this spec with scripts/test, on Linux"
end

function probes.agents()
  local offline, remedy = probes.offline()
  local folder = os.getenv("AGENTRUN_TEST_AGENTS")
  if not (offline and folder) then
    return nil, remedy
  end
  return fs.exists(folder .. "/claude") and folder, "run scripts/setup agents"
end

function probes.acpx()
  local prefix = os.getenv("AGENTRUN_TEST_ACPX")
  return prefix and fs.exists(prefix .. "/bin/acpx") and prefix, "run scripts/setup agents"
end

function probes.sandbox_agent()
  local prefix = os.getenv("AGENTRUN_TEST_SANDBOX_AGENT")
  return prefix and fs.exists(prefix .. "/node_modules") and prefix, "run scripts/setup agents"
end

function probes.mcp()
  local folder = (os.getenv("AGENTRUN_TEST_MCP") or "") .. "/node_modules/@modelcontextprotocol"
  return fs.exists(folder) and folder, "run scripts/setup mcp"
end

function probes.kubernetes()
  local folder = os.getenv("AGENTRUN_TEST_KUBERNETES")
  local is_there = folder and fs.exists(folder .. "/kube-apiserver")
  return is_there and folder, "install micromamba, and run scripts/setup engines"
end

function probes.compilers()
  local prefix = os.getenv("AGENTRUN_TEST_COMPILERS")
  local is_there = prefix and fs.exists(prefix .. "/bin/go")
  return is_there and prefix, "install micromamba, and run scripts/setup projects"
end

function probes.kernel()
  local file = os.getenv("AGENTRUN_TEST_KERNEL")
  return file and fs.exists(file) and file, "run scripts/setup release, on Debian for x86-64"
end

function probes.docker()
  local prefix = os.getenv("AGENTRUN_TEST_DOCKER")
  return prefix and fs.exists(prefix) and prefix, "run scripts/setup containers, where there is apt"
end

function probes.junit_schema()
  return os.getenv("AGENTRUN_TEST_JUNIT_SCHEMA"), "run this spec with scripts/test"
end

local function probe(name)
  if probes[name] then
    return probes[name]()
  end
  return shell.which(name), "it is not in PATH"
end

-- Only a running test has the function that skips it.
local skip
require("busted").subscribe({ "test", "start" }, function(test)
  skip = test.env and test.env.pending
  return nil, true
end)

local found = {}

return function(name)
  if not found[name] then
    local value, reason = probe(name)
    if not value then
      local message = ("needs %s: %s"):format(name, reason)
      if not skip or (os.getenv("CI") or "") ~= "" then
        error(message, 2)
      end
      skip(message)
    end
    found[name] = value
  end
  return found[name]
end
