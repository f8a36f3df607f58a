#!/usr/bin/env bash
# A bot made of curl and jq. It runs each task's `command` and heartbeats meanwhile.
#
#   MUSTER_TOKEN=$(cat ~/.muster/token) examples/bot.sh [NAME]
set -euo pipefail
set -m # Each command gets a process group, so that a stop reaches its children too.

url=${MUSTER_URL:-http://127.0.0.1:8470}
token=${MUSTER_TOKEN:?set MUSTER_TOKEN}
unset MUSTER_TOKEN # Tasks must not inherit it.
name=${1:-$HOSTNAME}
lease_secs=${LEASE_SECS:-30}
scratch=$(mktemp -d)
command_pid=""
trap '[[ -z $command_pid ]] || kill -KILL -- "-$command_pid"; rm -rf "$scratch"' EXIT

# POSTs standard input. Every call of a bot is safe to repeat, so an outage is simply waited out.
post() {
  local status pause
  cat >"$scratch/request"
  while true; do
    status=$(curl -s --max-time 60 -o "$scratch/reply" -w '%{http_code}' --data-binary "@$scratch/request" \
      -D "$scratch/headers" --noproxy "localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY:-}}" \
      -H @<(echo "Authorization: Bearer $token") "$url/v1/$1") || status=000
    case $status in
      2*) cat "$scratch/reply" && return ;;
      000) sleep 1 ;;
      408 | 429 | 5*) # A pause above a third of the lease would cost it.
        pause=$(awk 'tolower($1) == "retry-after:" { print int($2) }' "$scratch/headers")
        sleep $((pause < 1 ? 1 : pause > lease_secs / 3 ? lease_secs / 3 : pause)) ;;
      *) jq -r .detail "$scratch/reply" >&2 && return 1 ;;
    esac
  done
}

poll() {
  jq -n --arg bot "$name" --arg pool "${MUSTER_POOL:-default}" --arg os "$(uname -s)" \
    --arg claimId "$$-$SECONDS-$RANDOM$RANDOM" --argjson leaseSecs "$lease_secs" \
    '{$bot, $pool, $claimId, $leaseSecs, dimensions: {$os}}' | post poll | jq -c '.tasks[0] // empty'
}

run() {
  local lease script stop beat_at=$SECONDS exit_code=0
  lease=$(jq -r .lease <<<"$1")
  script=$(jq -r '.payload.command? // "echo The payload has no command.; exit 2"
    | if type == "array" then @sh else . end' <<<"$1")
  mkdir "$scratch/task"
  (cd "$scratch/task" && exec sh -ec "$script") </dev/null >"$scratch/output" 2>&1 &
  command_pid=$!

  while kill -0 "$command_pid" 2>/dev/null; do
    sleep 0.2
    ((SECONDS - beat_at >= lease_secs / 3)) || continue
    beat_at=$SECONDS
    stop=$(post "leases/$lease/heartbeat" <<<'{}' | jq -r .stop) || stop=lease_lost
    [[ $stop == null ]] || break
  done
  kill -KILL -- "-$command_pid" 2>/dev/null || true
  wait "$command_pid" || exit_code=$?
  command_pid=""
  rm -rf "$scratch/task"
  [[ ${stop:-} != lease_lost ]] || return 0 # The task is no longer this bot's to report.

  tail -c 1000000 "$scratch/output" | post "leases/$lease/output?offset=0" >/dev/null || true
  jq -n --argjson exitCode "$exit_code" \
    '{outcome: (if $exitCode == 0 then "succeeded" else "failed" end), result: {$exitCode}}' |
    post "leases/$lease/finish" | jq -r '"\(.id) \(.state)"' || true
}

while true; do
  task=$(poll)
  [[ -z $task ]] || run "$task"
done
