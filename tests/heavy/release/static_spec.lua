-- The static executable where there is little or nothing else.
local agentrun = require("support.agentrun")
local cjson = require("cjson")
local fake = require("support.fake")
local fs = require("support.fs")
local need = require("support.need")
local process = require("support.process")
local release = require("support.release")
local shell = require("support.shell")

describe("in a container that holds nothing but agentrun", function()
  if not process.is_root then
    pending("needs root, to give podman mounts of its own")
    return
  end

  local rootfs
  local function run(...)
    need("offline")
    need("landlock")
    if not rootfs then
      for _, folder in ipairs({ "/run", "/dev/shm", "/var/lib" }) do
        shell.run("mount", "-t", "tmpfs", "tmpfs", folder)
      end
      rootfs = fs.mkdir("/run/rootfs")
      shell.run("install", agentrun.binary, rootfs .. "/agentrun")
    end
    -- stylua: ignore
    return agentrun.run({ ... }, { binary = "/agentrun", wrapper = {
      need("podman"), "--runtime", need("runc"), "--storage-driver", "vfs",
      "--cgroup-manager", "cgroupfs", "--events-backend", "none", "run", "--rm",
      "--network", "none", "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096",
      "--tmpfs", "/tmp", "--tmpfs", "/project", "-w", "/project",
      "-v", fs.root .. "/fixtures:/fixtures:ro", "--rootfs", rootfs,
    } })
  end

  it("judges a recording", function()
    local replay = run("replay", "codex", "/fixtures/codex/tools.raw.jsonl"):expect(0)
    assert.truthy(replay:first("tool"))
  end)

  it("runs the one program that is there, in a sandbox", function()
    local exec = run("exec", "--format", "jsonl", "--", "/agentrun", "--version"):expect(0)
    assert.equal("landlock", exec:first("start").sandbox)
    assert.matches("^agentrun %d", exec:first("text").text)
  end)
end)

-- pivot_root, which bubblewrap needs, does not work on the kernel's first file system.
local INIT = [[#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir /new && mount -t tmpfs -o mode=755 tmpfs /new
cp -a /bin /lib* /etc /home /job /new
exec switch_root /new /job
]]

local JOB = [[#!/bin/sh
export PATH=/bin HOME=/home/user ANTHROPIC_API_KEY=the-real-key
mkdir -p /proc /dev /sys /run /tmp /srv /project
mount -t proc proc /proc && mount -t devtmpfs dev /dev && mount -t sysfs sys /sys
ip link set lo up
chmod 777 /tmp /srv /project && chown -R user /home/user
echo && echo "kernel $(uname -r)"
echo up >/srv/index.html && httpd -p 127.0.0.1:7001 -h /srv
for way in "--backend bubblewrap" "--backend landlock" "--sandbox off"; do
  rm -f /project/* /srv/written
  su -p user -c "agentrun claude-code --prompt Go. --cwd /project --check 'test -s did' $way" |
    grep -E '^\{[^{]*"type":"(start|end)"' | sed "s/^/${way#* } /"
  echo "${way#* } did" $(cat /project/did)
done
mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup
echo +memory +pids +cpu >cgroup.subtree_control
mkdir delegated && chown -R user delegated
for backend in bubblewrap landlock; do
  rm -f /project/*
  run="agentrun exec --format jsonl --cwd /project --backend $backend"
  run="$run --memory 24M --pids 8 --cpus 0.9 -- hog"
  sh -c 'echo 0 >delegated/cgroup.procs && exec su -p user -c "exec $0"' "$run" |
    sed "s/^/limited-$backend /"
  echo "limited-$backend did" $(cat /project/did)
  left=$(ls delegated | grep agentrun; cat delegated/cgroup.subtree_control)
  echo "limited-$backend left [$left]"
done
reboot -f
]]

local HOG = [[#!/bin/sh
for size in 4M 48M; do
  dd if=/dev/zero of=/dev/null bs=$size count=1 && echo $size >>did
done
for count in 2 12; do
  (for _ in $(seq $count); do sleep 60 >/dev/null 2>&1 & done) && echo $count >>did
done
exit 0
]]

local AGENT = {
  "echo worked >did",
  "echo 2>/dev/null >/srv/written && echo wrote >>did",
  "cat /home/user/diary 2>/dev/null >>did",
  "wget -Y off -qO- http://127.0.0.1:7001/ 2>/dev/null >>did",
  "env | grep -o the-real-key >>did",
  fake.answer("Done."),
}

local function boot()
  local root = release.rootfs(
    fs.temp_dir({
      init = INIT,
      job = JOB,
      ["bin/claude"] = fake.script(AGENT),
      ["bin/hog"] = HOG,
      ["etc/passwd"] = "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n",
      ["etc/group"] = "root:x:0:\nuser:x:1000:\n",
      ["etc/ssl/certs/ca-certificates.crt"] = fs.read("/etc/ssl/certs/ca-certificates.crt"),
      ["home/user/diary"] = "read\n",
    }),
    { agentrun = agentrun.binary, busybox = need("busybox"), bwrap = need("bwrap") }
  )
  local initrd = fs.temp_file("")
  shell.run(
    "sh",
    "-c",
    'cd "$0" && find . | "$1" -o -H newc -R 0:0 >"$2"',
    root,
    need("cpio"),
    initrd
  )
  -- stylua: ignore
  local machine = process.run({
    need("qemu-system-x86_64"), "-M", "microvm,rtc=on", "-accel", "tcg", "-m", "256", "-nodefaults",
    "-no-user-config", "-display", "none", "-serial", "stdio", "-no-reboot",
    "-kernel", need("kernel"), "-initrd", initrd,
    "-append", "console=ttyS0 quiet reboot=t panic=-1 tsc_early_khz=2500000",
  }, {})
  return (machine.stdout .. machine.stderr):gsub("\r", "")
end

describe("in a microVM on Debian's kernel, as an ordinary user", function()
  local console

  --- The back end that the run had, and what the agent could do.
  local function outcome(way)
    console = console or boot()
    assert.matches("\nkernel %d+%.%d+%S*cloud", console)
    local start, ending, did =
      console:match((("\n@ ({.-})\n@ ({.-})\n@ did ([^\n]*)"):gsub("@", way)))
    assert(start and cjson.decode(ending).status == "finished", console)
    return cjson.decode(start).sandbox, did
  end

  for _, backend in ipairs({ "bubblewrap", "landlock" }) do
    it(backend .. " lets the agent work, and keeps it from files, ports and the key", function()
      assert.same({ backend, "worked" }, { outcome(backend) })
    end)

    it(backend .. " is held to its limits by a delegated cgroup of version 2", function()
      console = console or boot()
      local lines = {}
      for line in console:gmatch("\nlimited%-" .. backend .. " ([^\n]*)") do
        lines[#lines + 1] = line
      end
      local said = table.concat(lines, "\n")
      assert(said:find("\ndid 4M 2\nleft %[%]$"), console)
      assert.matches("%-%-memory 24M exceeded", said)
      assert.matches("%-%-pids 8 reached", said)
      assert.not_matches("is measured", said)
    end)
  end

  it("without a sandbox, the same agent gets out", function()
    local backend, did = outcome("off")
    assert.equal("none", backend)
    assert.matches("^worked wrote read up", did)
  end)
end)
