# yaml-language-server: $schema=../openapi/pipeline.schema.json
#
# Builds and tests Muster itself, on bots that have Node and the programs that its tests drive.
# From the top of the repository: muster submit --wait examples/pipeline.yaml
# Add -e TESTS=test/protocol to run only some of the tests.
defaults:
  inputs: [.]
  caches: { npm: .npm }
  timeoutSecs: 30m

tasks:
  - alias: build
    run: |
      npm ci --ignore-scripts --cache .npm --prefer-offline
      npm run build
    outputs: [dist]

  - alias: test
    dependsOn: [build]
    matrix: { shard: [1, 2, 3, 4] }
    run: |
      npm ci --ignore-scripts --cache .npm --prefer-offline
      npx vitest run --shard "$SHARD/4" $TESTS
