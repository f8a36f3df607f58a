#!/usr/bin/env bash
# Prints one commit's pipeline as a batch: a build, then 8 test shards, then a deploy.
#
#   examples/pipeline.sh main 4f2a9c1 | muster submit --wait
#
# All ten tasks share a concurrency key, so a newer commit on the branch cancels what is left of this one.
# Set BUILD, TEST and DEPLOY to your own commands; they see $COMMIT, and the shards $SHARD and $SHARDS.
set -euo pipefail

jq -n --arg branch "${1:?give a branch}" --arg commit "${2:?give a commit}" --argjson shards 8 \
  --arg build "${BUILD:-echo building \$COMMIT; sleep 1}" \
  --arg test "${TEST:-echo testing \$SHARD of \$SHARDS; sleep 2}" \
  --arg deploy "${DEPLOY:-echo deploying \$COMMIT}" '
  def step($alias; $command; $needs; $variables): {
    name: "\($alias) \($commit)",
    $alias,
    dependsOn: $needs,
    tags: {$branch, $commit},
    concurrency: {key: "branch/\($branch)", supersede: "all"},
    payload: {$command, env: ({COMMIT: $commit} + $variables)}
  };
  [range(1; $shards + 1) | step("test-\(.)"; $test; ["build"]; {SHARD: "\(.)", SHARDS: "\($shards)"})] as $tests
  | {tasks: [
      step("build"; $build; []; {}),
      $tests[],
      step("deploy"; $deploy; $tests | map(.alias); {}) + {maxAttempts: 1}
    ]}'
