# shellcheck shell=bash
# Programs at pinned versions, kept in a cache outside the checkout. A folder's name holds its
# versions, so a new pin installs beside the old one and checkouts of any age share the cache.

: "${cache:?source common.sh first}" "${root:?}"

node_version=22.23.3
corepack_version=0.36.0
pnpm_version=12.31.0
yarn_version=1.22.22
husky_version=9.1.7
jest_version=30.5.2
vitest_version=5.1.2
uv_version=0.12.21
acpx_version=0.19.1
acp_sdk_version=1.9.0
sandbox_agent_version=0.4.2
mcp_conformance_version=0.2.0-alpha.12
mcp_sdk_version=1.32.3
srt_version=0.0.84
biome_version=2.6.11
stylua_version=2.5.2
language_server_version=3.17.1
zig_version=0.15.2
actionlint_version=1.7.12
junit_reporter_version=2.2.1
kubernetes_version=1.34.3
go_version=1.25.10
rust_version=1.90.0
gradle_version=8.11.1
maven_version=3.9.11

# manifest_field RUNTIME FIELD: a string in that runtime's manifest.lua.
manifest_field() {
  sed -n "s/^  $2 = \"\(.*\)\",\$/\1/p" "$root/adapters/$1/manifest.lua"
}

agent_pins=$(grep -hE '^  (npm_package|tested_version) = ' "$root"/adapters/*/manifest.lua |
  LC_ALL=C sort | cksum)
agents_dir=$cache/agents-$node_version-${agent_pins%% *}
acpx_dir=$cache/acpx-$acpx_version-$acp_sdk_version
husky_dir=$cache/husky-$husky_version
node_tools_dir=$cache/node-tools-$node_version-$corepack_version-$pnpm_version-$yarn_version
jest_dir=$cache/jest-$jest_version
vitest_dir=$cache/vitest-$vitest_version
uv_dir=$cache/uv-$uv_version
mcp_dir=$cache/mcp-$mcp_conformance_version-$mcp_sdk_version
srt_dir=$cache/srt-$srt_version
sandbox_agent_dir=$cache/sandbox-agent-$sandbox_agent_version
biome_dir=$cache/biome-$biome_version
stylua_dir=$cache/stylua-$stylua_version
junit_schema_dir=$cache/junit-schema-$junit_reporter_version
language_server_dir=$cache/lua-language-server-$language_server_version
zig_dir=$cache/zig-$zig_version
actionlint_dir=$cache/actionlint-$actionlint_version
kubernetes_dir=$cache/kubernetes-$kubernetes_version
compilers_dir=$cache/compilers-$go_version-$rust_version-$gradle_version-$maven_version
kernel_dir=$cache/debian-kernel
docker_dir=$cache/debian-docker

# Holds a lock until this shell exits. The lock is a link that names its owner, because creating
# a link is atomic everywhere and macOS has no flock(1).
lock() {
  local link=$1 owner waited=
  until ln -s "$$" "$link" 2>/dev/null; do
    [ -w "${link%/*}" ] || die "cannot write to ${link%/*}; set AGENTRUN_DEV_CACHE to another folder"
    owner=$(readlink "$link") || continue
    if kill -0 "$owner" 2>/dev/null; then
      [ -n "$waited" ] || say "waiting for process $owner, which holds $link"
      waited=yes
      sleep 1
    else
      rm -f "$link"
    fi
  done
  # shellcheck disable=SC2064 # The name is local, so it must be expanded now.
  trap "rm -f $(printf %q "$link")" EXIT
}

# install_once FOLDER WHAT COMMAND...: has COMMAND fill the folder given as its last argument,
# unless FOLDER exists. FOLDER appears whole or not at all.
install_once() (
  local folder=$1 what=$2
  shift 2
  [ ! -d "$folder" ] || return 0
  mkdir -p "$cache"
  lock "$folder.lock"
  [ ! -d "$folder" ] || return 0
  say "installing $what into $folder"
  rm -rf "$folder.partial"
  "$@" "$folder.partial" || die "cannot install $what"
  mv "$folder.partial" "$folder"
)

npm_install() {
  local prefix=$1
  shift
  quietly npm install --global --prefix "$prefix" --no-audit --no-fund "$@"
}

# dsh gets a folder of its own, in which the peers that its manifest names sit beside it.
fill_dsh() {
  local prefix=$1 peer packages=("$(manifest_field dsh npm_package)")
  while read -r peer; do
    packages+=("$peer")
  done < <(sed -n 's/^    "\(@.*\)",$/\1/p' "$root/adapters/dsh/manifest.lua")
  quietly npm install --prefix "$prefix/lib/dsh" --legacy-peer-deps --ignore-scripts --no-audit \
    --no-fund "${packages[@]}" &&
    ln -s ../lib/dsh/node_modules/.bin/dsh "$prefix/bin/dsh"
}

fill_agents() {
  local prefix=$1 PATH=$1/bin:$PATH folder name package program dsh_job packages=() programs=(node)
  for folder in "$root"/adapters/*/; do
    name=$(basename "$folder")
    package=$(manifest_field "$name" npm_package)
    programs+=("$(manifest_field "$name" executable)")
    [ "$name" = dsh ] || packages+=("${package%@[0-9]*}@$(manifest_field "$name" tested_version)")
  done
  npm_install "$prefix" "node@$node_version" || return
  fill_dsh "$prefix" &
  dsh_job=$!
  npm_install "$prefix" "${packages[@]}" || { wait; return 1; }
  wait "$dsh_job" || return
  # npm succeeds even when it could not fetch a package's native half, so start each program.
  mkdir "$prefix/scratch"
  for program in "${programs[@]}"; do
    quietly env -i HOME="$prefix/scratch" PATH="$prefix/bin:/usr/bin:/bin" PI_OFFLINE=1 \
      AMP_SKIP_UPDATE_CHECK=1 "$prefix/bin/$program" --version || return
  done
  rm -rf "$prefix/scratch"
}

# acpx is a client of the Agent Client Protocol, and the SDK has that protocol's schema.
fill_acpx() {
  local PATH=$agents_dir/bin:$PATH
  npm_install "$1" "acpx@$acpx_version" "@agentclientprotocol/sdk@$acp_sdk_version" &&
    quietly "$1/bin/acpx" --version
}

# Anthropic's sandbox runtime, which the benchmarks compare with.
fill_srt() {
  local PATH=$agents_dir/bin:$PATH
  npm_install "$1" "@anthropic-ai/sandbox-runtime@$srt_version" && quietly "$1/bin/srt" --version
}

# Sandbox Agent's SDK is a client of agentrun serve, and its own server is what that is timed beside.
fill_sandbox_agent() {
  local PATH=$agents_dir/bin:$PATH
  quietly npm install --prefix "$1" --no-audit --no-fund --ignore-scripts \
    "sandbox-agent@$sandbox_agent_version" "@sandbox-agent/cli@$sandbox_agent_version" &&
    chmod +x "$1"/node_modules/@sandbox-agent/cli-*/bin/*
}

fill_biome() {
  npm_install "$1" "@biomejs/biome@$biome_version" && quietly "$1/bin/biome" --version
}

fill_stylua() {
  npm_install "$1" "@johnnymorganz/stylua-bin@$stylua_version" && quietly "$1/bin/stylua" --version
}

# fill_from_conda PACKAGE... FOLDER
# A conda environment records its own path, so it is built in place and the folder links to it.
fill_from_conda() {
  local folder=${!#}
  local environment=${folder%.partial}.conda
  rm -rf "$environment"
  quietly micromamba create --yes --prefix "$environment" --channel conda-forge "${@:1:$#-1}" &&
    ln -s "$environment" "$folder"
}

# This package is wanted only for its copy of Jenkins's schema for JUnit reports.
fill_junit_schema() {
  mkdir "$1" &&
    quietly npm pack --pack-destination "$1" "mocha-junit-reporter@$junit_reporter_version" &&
    tar -xzf "$1"/*.tgz -C "$1" --strip-components 3 package/test/resources/jenkins-junit.xsd
}

install_junit_schema() {
  install_once "$junit_schema_dir" "the JUnit schema" fill_junit_schema
}

install_agents() {
  install_once "$agents_dir" "the agent CLIs and Node $node_version" fill_agents
  install_once "$acpx_dir" "acpx $acpx_version" fill_acpx
  install_once "$sandbox_agent_dir" "Sandbox Agent $sandbox_agent_version" fill_sandbox_agent
}

# pnpm and yarn stay packed, for the tests' own registry to serve to corepack.
fill_node_tools() {
  local PATH=$1/bin:$PATH platform
  npm_install "$1" "node@$node_version" && npm_install "$1" "corepack@$corepack_version" &&
    platform=$(node -p 'process.platform + "-" + process.arch') &&
    rm -f "$1"/bin/{pnpm,pnpx,yarn,yarnpkg} && mkdir "$1/packed" &&
    quietly npm pack --pack-destination "$1/packed" "pnpm@$pnpm_version" \
      "@pnpm/exe.$platform@$pnpm_version" "yarn@$yarn_version"
}

fill_husky() {
  mkdir "$1" && quietly npm pack --pack-destination "$1" "husky@$husky_version"
}

install_package_managers() {
  install_once "$husky_dir" "husky $husky_version" fill_husky
  install_once "$node_tools_dir" "Node, corepack, pnpm and yarn" fill_node_tools
  have micromamba || return 0
  install_once "$uv_dir" "uv $uv_version" fill_from_conda "uv=$uv_version"
}

# fill_node_modules PACKAGE FOLDER
fill_node_modules() {
  local PATH=$node_tools_dir/bin:$PATH
  quietly npm install --prefix "$2" --no-audit --no-fund --ignore-scripts "$1"
}

install_test_runners() {
  install_once "$jest_dir" "jest $jest_version" fill_node_modules "jest@$jest_version"
  install_once "$vitest_dir" "vitest $vitest_version" fill_node_modules "vitest@$vitest_version"
}

fill_mcp() {
  local PATH=$agents_dir/bin:$PATH
  quietly npm install --prefix "$1" --no-audit --no-fund --ignore-scripts \
    "@modelcontextprotocol/conformance@$mcp_conformance_version" \
    "@modelcontextprotocol/sdk@$mcp_sdk_version"
}

install_mcp() {
  install_agents
  install_once "$mcp_dir" "MCP's conformance suite and SDK" fill_mcp
}

install_peers() {
  install_agents
  install_once "$srt_dir" "srt $srt_version" fill_srt
}

install_linters() {
  install_once "$biome_dir" "Biome $biome_version" fill_biome
  install_once "$stylua_dir" "StyLua $stylua_version" fill_stylua
  if have micromamba; then
    install_once "$language_server_dir" "lua-language-server $language_server_version" \
      fill_from_conda "lua-language-server=$language_server_version"
    install_once "$zig_dir" "zig $zig_version" fill_from_conda "zig=$zig_version"
    install_once "$actionlint_dir" "actionlint $actionlint_version" \
      fill_from_conda "actionlint=$actionlint_version"
  elif have brew && ! have lua-language-server; then
    say "installing lua-language-server with Homebrew"
    brew install lua-language-server
  fi
}

install_kubernetes() {
  have micromamba || return 0
  install_once "$kubernetes_dir" "Kubernetes $kubernetes_version" fill_from_conda \
    "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" etcd
}

# Debian's Go, Gradle and Maven are older than the features that today's projects use.
install_compilers() {
  have micromamba || return 0
  install_once "$compilers_dir" "Go, Rust, Gradle and Maven" fill_from_conda \
    "go-nocgo=$go_version" "rust=$rust_version" "gradle=$gradle_version" "maven=$maven_version"
}

download_kernel() {
  apt-get download "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2 }')"
}

# Debian's kernel for virtual machines. It is only unpacked: this machine must never boot it.
fill_kernel() (
  mkdir "$1" && cd "$1" || return
  # Old package lists name a kernel that is gone.
  download_kernel >/dev/null 2>&1 || { quietly apt-get update; quietly download_kernel; } || return
  dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz && rm ./*.deb
)

install_kernel() {
  grep -qsx ID=debian /etc/os-release && [ "$(uname -m)" = x86_64 ] || return 0
  install_once "$kernel_dir" "Debian's kernel, for QEMU" fill_kernel
}

# Later releases keep the client in a package of its own.
download_docker() {
  apt-get download docker.io containerd || return
  dpkg-deb --contents docker.io_*.deb | grep 'bin/docker$' >/dev/null || apt-get download docker-cli
}

# Only unpacked: the package would start a daemon, and take the place of Docker's own client.
fill_docker() (
  local package
  mkdir "$1" && cd "$1" || return
  download_docker >/dev/null 2>&1 || { quietly apt-get update; quietly download_docker; } || return
  for package in ./*.deb; do
    dpkg-deb --extract "$package" . && rm "$package" || return
  done
)

install_docker() {
  have apt-get || return 0
  install_once "$docker_dir" "docker and its daemon" fill_docker
}

agents_path() {
  printf '%s\n' "$agents_dir/bin"
}

peers_path() {
  printf '%s\n' "$agents_dir/bin:$srt_dir/bin"
}

linters_path() {
  printf '%s\n' "$biome_dir/bin:$stylua_dir/bin:$language_server_dir/bin:$zig_dir/bin:$actionlint_dir/bin"
}
