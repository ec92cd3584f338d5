# shellcheck shell=bash
# GitHub's API and its git server, for the two steps of action.yml that hold the token.

. "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

branch=$AGENTRUN_INPUT_PULL_REQUEST
repository=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY
remote=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git

# api METHOD URL [CURL-OPTION...]: prints the answer, or says why there is none and fails.
# The token is on no command line, where other processes could read it.
api() {
  local answer reason
  # GraphQL reports its errors with the status 200.
  if answer=$(curl --disable --silent --show-error --fail-with-body --max-time 60 --request "$1" \
    --header @<(printf 'Authorization: Bearer %s\n' "$AGENTRUN_INPUT_GITHUB_TOKEN") \
    --header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' \
    "${@:2}") && jq --exit-status '.errors? // [] | length == 0' <<<"$answer" >/dev/null; then
    printf '%s\n' "$answer"
  else
    reason=$(jq -r '[.message, .errors[]?.message? | strings] | join(": ")' <<<"$answer" 2>&1) ||
      reason="the answer is not JSON"
    say "$1 $2 failed: $reason"
    return 1
  fi
}

# post URL JQ-ARGUMENT...: sends the JSON that jq builds.
post() {
  jq --null-input "${@:2}" | api POST "$1" --data-binary @-
}

# Prints the branch's open pull request, or nothing.
open_pull_request() {
  api GET "$repository/pulls" --get --data state=open \
    --data-urlencode "head=${GITHUB_REPOSITORY%%/*}:$branch" | jq --compact-output '.[0] // empty'
}

# event FILTER: prints a part of what started the workflow, or nothing.
event() {
  jq --raw-output "($1) // empty" "$GITHUB_EVENT_PATH"
}

# Hooks are often files of the project, which an agent may have written.
project_git() {
  git -C "${AGENTRUN_INPUT_WORKING_DIRECTORY:-.}" -c core.hooksPath=/dev/null "$@"
}

# git, logged in for one command. The empty header drops one that actions/checkout has stored.
remote_git() {
  local key=http.$GITHUB_SERVER_URL/.extraheader login
  login=$(printf 'x-access-token:%s' "$AGENTRUN_INPUT_GITHUB_TOKEN" | base64 | tr -d '\n')
  GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=$key GIT_CONFIG_VALUE_0='' \
    GIT_CONFIG_KEY_1=$key GIT_CONFIG_VALUE_1="Authorization: Basic $login" project_git "$@"
}

# Prints the commit that the branch has on the server, or nothing.
remote_tip() {
  remote_git ls-remote "$remote" "refs/heads/$branch" | cut -f1
}
