#!/usr/bin/env bash
# A step for any CI system: has a bot check out this commit and run a command in it.
# The step shows the command's output and ends with its exit code. Cancelling the step cancels the task.
#
#   MUSTER_URL=… MUSTER_TOKEN=… examples/ci-job.sh make test
set -euo pipefail

repository=$(git remote get-url origin)
commit=$(git rev-parse HEAD)

# `exec` lets the CI system's signal reach muster. The bot needs its own access to the repository.
exec muster run --name "${*:?give a command}" --tag "commit=$commit" --dimension "os=${BOT_OS:-linux}" \
  --queue-timeout 30m --timeout 1h --env "REPOSITORY=$repository" --env "COMMIT=$commit" -- \
  sh -ec 'git init -q; git fetch -q --depth 1 -- "$REPOSITORY" "$COMMIT"; git checkout -q FETCH_HEAD; exec "$@"' \
  checkout "$@"
