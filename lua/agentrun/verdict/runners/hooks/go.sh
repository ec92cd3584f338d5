# shellcheck shell=sh
# Stands in for go. `go test` runs with -json and without its cache; the events are kept, and shown
# as the text that was asked for.

[ "$1" = test ] || { [ "$1" = -C ] && [ "$3" = test ]; } || exec go "$@"

shown=failures
for word in $(go env GOFLAGS) "$@"; do
  case $word in --*) word=${word#-} ;; esac
  case ${word%%=*} in
    -args) break ;;
    -c | -n | -h | -help | -list | -bench | -fuzz) exec go "$@" ;;
  esac
  case ${word%=true} in
    -json) shown=events ;;
    -v | -test.v) [ $shown = events ] || shown=all ;;
  esac
done

# With -v, go would miss a result that follows output without a final newline.
for word; do
  shift
  [ "$word" = -v ] || set -- "$@" "$word"
done

as_text() {
  awk -v shown=$shown '
    function field(name,    rest, text, escape) {
      if (!match($0, "\"" name "\":\"")) return ""
      rest = substr($0, RSTART + RLENGTH)
      while (match(rest, /\\(u....|[^u])|"/) && RLENGTH > 1) {
        escape = substr(rest, RSTART + 1, RLENGTH - 1)
        text = text substr(rest, 1, RSTART - 1) (escape in meant ? meant[escape] : escape)
        rest = substr(rest, RSTART + RLENGTH)
      }
      return text substr(rest, 1, RSTART - 1)
    }
    BEGIN {
      meant["n"] = "\n"; meant["t"] = "\t"; meant["r"] = "\r"; meant["ufffd"] = "?"
      for (code = 1; code < 128; code++) meant[sprintf("u%04x", code)] = sprintf("%c", code)
    }
    shown == "events" || !/^[{]"/ { print; next }
    {
      action = field("Action"); package = field("Package"); test = field("Test")
      key = package " " test; output = field("Output")
      if (shown == "all" || test == "") {
        if (output ~ /^FAIL/) for (other in held) if (index(other, package " ") == 1) {
          printf "%s", held[other]; delete held[other]
        }
        if (shown == "all" || output != "PASS\n") printf "%s", output
      } else if (action == "output") {
        if (output ~ /^ *--- FAIL: /) held[key] = output held[key]
        else if (output !~ /^=== /) held[key] = held[key] output
      } else if (action ~ /^(pass|fail|skip)$/) {
        if (action == "fail") printf "%s", held[key]
        delete held[key]
      }
      fflush()
    }'
}

# -C must be the first flag. The user's own -count comes later, and so wins.
if [ "$1" = -C ]; then
  folder=$2 && shift 3 && set -- -C "$folder" test -json -count=1 "$@"
elif [ "$2" = -C ]; then
  folder=$3 && shift 3 && set -- -C "$folder" test -json -count=1 "$@"
else
  shift && set -- test -json -count=1 "$@"
fi

exec 3>&1
events=$(mktemp "${results:?}/$(date +%s).XXXXXX") || exit
exit "$({ { go "$@" 3>&- 4>&-; echo $? >&4; } | tee "$events" | as_text >&3; } 4>&1)"
