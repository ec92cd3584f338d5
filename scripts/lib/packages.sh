# shellcheck shell=bash
# System packages. Each is found by trying it, so one that came from elsewhere counts too.

# Columns: group; how to find it; its name for apt; for Homebrew; for LuaRocks (used with Homebrew).
package_table() {
  cat <<'TABLE'
build  program:cc           gcc              -             -
build  header:stdio.h       libc6-dev        -             -
build  program:make         make             -             -
build  program:cmake        cmake            cmake         -
build  program:pkg-config   pkg-config       pkgconf       -
build  program:git          git              git           -
build  linux:bwrap          bubblewrap       -             -
build  program:lua5.4       lua5.4           lua@5.4       -
build  library:lua5.4       liblua5.4-dev    lua@5.4       -
build  library:libevent     libevent-dev     libevent      -
build  library:openssl      libssl-dev       openssl@3     -
build  library:libzstd      libzstd-dev      zstd          -
build  library:libbrotlidec libbrotli-dev    brotli        -
build  library:zlib         zlib1g-dev       zlib          -
build  library:sqlite3      libsqlite3-dev   sqlite        -
build  linuxlib:libseccomp  libseccomp-dev   -             -
build  library:libpcre2-8   libpcre2-dev     pcre2         -
build  archive:lpeg         lua-lpeg-dev     -             lpeg
build  archive:cjson        lua-cjson-dev    -             lua-cjson
build  lua:argparse         lua-argparse     -             argparse
model  lua:cjson            lua-cjson        -             lua-cjson
model  lua:socket           lua-socket       -             luasocket
model  lua:lfs              lua-filesystem   -             luafilesystem
model  program:curl         curl             curl          -
test   lua:busted           lua-busted       -             busted
test   lua:rex_pcre2        lua-rex-pcre2    -             lrexlib-pcre2
test   lua:ssl              lua-sec          -             luasec
test   program:openssl      openssl          openssl@3     -
test   program:tmux         tmux             tmux          -
test   program:zstd         zstd             zstd          -
test   linux:java           default-jdk-headless -         -
test   linux:pip3           python3-pip      -             -
test   program:jq           jq               jq            -
test   program:git-lfs      git-lfs          git-lfs       -
test   program:ps           procps           -             -
test   linux:busybox        busybox-static   -             -
test   linux:unshare        util-linux       -             -
test   linux:ip             iproute2         -             -
test   program:timeout      coreutils        coreutils     -
test   program:xmllint      libxml2-utils    libxml2       -
test   program:cmark-gfm    cmark-gfm        cmark-gfm     -
test   debian:chromium      chromium         -             -
test   debian:chromedriver  chromium-driver  -             -
test   lua:lyaml            lua-yaml         libyaml       lyaml
test   program:zsh          zsh              zsh           -
test   program:fish         fish             fish          -
test   program:mandoc       mandoc           mandoc        -
test   linux:man            man-db           -             -
test   file:/usr/share/bash-completion/bash_completion bash-completion - -
test   program:rg           ripgrep          ripgrep       -
test   linux:sshd           openssh-server   -             -
test   program:npm          npm              node          -
containers linux:podman     podman           -             -
containers linux:newuidmap  uidmap           -             -
containers linux:runc       runc             -             -
projects linux:java         default-jdk-headless -         -
projects file:/usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin libmaven-compiler-plugin-java - -
projects file:/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin libsurefire-java - -
projects file:/usr/share/maven-repo/org/apache/maven/plugins/maven-resources-plugin libmaven-resources-plugin-java - -
projects file:/usr/share/maven-repo/junit/junit junit4 -    -
projects linux:ccache       ccache           -             -
runners linux:rspec         ruby-rspec       -             -
runners file:/usr/bin/pytest python3-pytest -             -
runners file:/usr/share/doc/python3-pytest-xdist python3-pytest-xdist - -
engines linux:sbatch        slurm-wlm        -             -
engines linux:munged        munge            -             -
projects program:npm        npm              node          -
projects file:/usr/bin/pre-commit pre-commit -             -
projects file:/usr/share/doc/python3-venv python3-venv -   -
projects file:/usr/share/doc/python3-wheel-whl python3-wheel-whl - -
release linux:podman        podman           -             -
release linux:runc          runc             -             -
release linux:qemu-system-x86_64 qemu-system-x86 -         -
release linux:busybox       busybox-static   -             -
release linux:cpio          cpio             -             -
release linux:lintian       lintian          -             -
agents program:rg           ripgrep          ripgrep       -
agents program:npm          npm              node          -
lint   program:npm          npm              node          -
lint   program:jq           jq               jq            -
lint   program:clang        clang            llvm          -
lint   program:clang-format clang-format     clang-format  -
lint   program:clang-tidy   clang-tidy       llvm          -
lint   program:luacheck     lua-check        -             luacheck
lint   program:shellcheck   shellcheck       shellcheck    -
bench  program:jq           jq               jq            -
bench  program:hyperfine    hyperfine        hyperfine     -
bench  program:npm          npm              node          -
bench  linux:/usr/bin/time  time             -             -
bench  linux:socat          socat            -             -
bench  linux:rg             ripgrep          -             -
bench  linux:unshare        util-linux       -             -
bench  linux:ip             iproute2         -             -
fuzz   program:clang        clang            llvm          -
fuzz   sanitizer:fuzzer     libclang-rt-dev  llvm          -
TABLE
}

# Puts in reach what is installed but off the default paths: ip(8) for ordinary users, and
# Homebrew's unlinked formulas and LuaRocks' tree.
extend_paths() {
  PATH=$PATH:/usr/sbin:/sbin
  have brew && ! have apt-get || return 0
  local prefix
  prefix=$(brew --prefix)
  PATH=$prefix/opt/lua@5.4/bin:$prefix/opt/coreutils/libexec/gnubin:$PATH:$prefix/opt/llvm/bin
  export PKG_CONFIG_PATH=$prefix/opt/lua@5.4/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  if have luarocks; then
    eval "$(luarocks --lua-version 5.4 path 2>/dev/null)"
  fi
}

has_lua_module() {
  lua5.4 -e "os.exit((package.searchpath('$1', package.path .. ';' .. package.cpath)) ~= nil)"
}

rock_archive() {
  printf '%s\n' "$HOME/.luarocks/lib/lib$1.a"
}

is_present() {
  local name=${1#*:}
  case $1 in
    program:*) have "$name" ;;
    linux:*) [[ $OSTYPE != linux* ]] || have "$name" ;;
    # Elsewhere this program is no plain package, and the specs that need it are skipped.
    debian:*) ! grep -qx ID=debian /etc/os-release || have "$name" ;;
    file:*) [[ $OSTYPE != linux* ]] || [ -e "$name" ] ;;
    header:*) cc -E -include "$name" -x c /dev/null ;;
    sanitizer:*) compgen -G "$(clang --print-resource-dir)/lib/*/libclang_rt.$name*" ;;
    library:*) pkg-config --exists "$name" ;;
    linuxlib:*) [[ $OSTYPE != linux* ]] || pkg-config --exists "$name" ;;
    lua:*) has_lua_module "$name" ;;
    # Debian keeps a module's static archive in a package of its own.
    archive:*) if have apt-get; then pkg-config --exists "lua5.4-$name"; else [ -f "$(rock_archive "$name")" ]; fi ;;
  esac >/dev/null 2>&1
}

# Prints the rows of the given groups that are not installed.
missing_packages() {
  local group probe names
  package_table | while read -r group probe names; do
    if [[ " $* " == *" $group "* ]] && ! is_present "$probe"; then
      printf '%s %s\n' "$probe" "$names"
    fi
  done
}

# column N ROWS: the distinct names in that column, on one line.
column() {
  awk -v n="$1" '$n != "-" && !seen[$n]++ { printf "%s%s", separator, $n; separator = " " }' <<<"$2"
}

install_with_apt() {
  # The specs start what they need, so systemd starts no package's service. Nothing is removed.
  local apt=(env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get -qq
    -o DPkg::Lock::Timeout=300 -o APT::Get::Remove=false)
  if [ "$(id -u)" -ne 0 ]; then
    have sudo || die "sudo is missing; as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "installing with apt: $*"
  # A new machine has no package lists, and an old one's may name versions that are gone.
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null 2>&1 && return
  say "refreshing apt's package lists"
  quietly "${apt[@]}" update || say "some package lists could not be refreshed"
  quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# archive_rock ROCK NAME SOURCE_PATTERN...: LuaRocks builds only bundles, which cannot be linked.
archive_rock() (
  local rock=$1 archive scratch flags pattern
  archive=$(rock_archive "$2")
  shift 2
  [ ! -f "$archive" ] || return 0
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || return
  quietly luarocks --lua-version 5.4 --lua-dir "$(brew --prefix lua@5.4)" unpack "$rock" || return
  read -r -a flags <<<"-O2 -DNDEBUG $(pkg-config --cflags lua5.4)"
  for pattern; do
    find . -name "$pattern" -exec cc "${flags[@]}" -c {} + || return
  done
  mkdir -p "${archive%/*}" && ar rcs "$archive" ./*.o
)

install_with_homebrew() {
  local formulas rocks rock
  read -r -a formulas <<<"$(column 3 "$1")"
  rocks=$(column 4 "$1")
  [ -z "$rocks" ] || have luarocks || formulas+=(luarocks)
  if [ "${#formulas[@]}" -gt 0 ]; then
    say "installing with Homebrew: ${formulas[*]}"
    brew install "${formulas[@]}"
  fi
  for rock in $rocks; do
    say "installing with LuaRocks: $rock"
    quietly luarocks --lua-version 5.4 --lua-dir "$(brew --prefix lua@5.4)" --local \
      install "$rock" OPENSSL_DIR="$(brew --prefix openssl@3)"
  done
  extend_paths
  [[ $1 != *archive:lpeg* ]] || archive_rock lpeg lpeg 'lp*.c'
  [[ $1 != *archive:cjson* ]] || archive_rock lua-cjson cjson lua_cjson.c strbuf.c fpconv.c
}

install_packages() {
  local missing packages
  missing=$(missing_packages "$@")
  [ -n "$missing" ] || return 0
  if have apt-get; then
    read -r -a packages <<<"$(column 2 "$missing")"
    install_with_apt "${packages[@]}" || die "apt could not install: ${packages[*]}"
  elif have brew; then
    install_with_homebrew "$missing"
  fi
  hash -r
  missing=$(missing_packages "$@")
  [ -z "$missing" ] || die "install these (by their Debian names), then try again: $(column 2 "$missing")"
}
