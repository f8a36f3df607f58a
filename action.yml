name: Muster
description: Run a command on a Muster fleet, show its log, and end with its exit code.

inputs:
  url:
    description: The server's URL. By default, MUSTER_URL.
  command:
    description: The program and its arguments. Quotes group words, and no shell reads it.
    required: true
  args:
    description: More arguments, one a line, each taken as it is.
  pool:
    description: The pool, if not "default".
  dimensions:
    description: What the bot must have, as key=value, one a line.
  inputs:
    description: Files or folders to send, one a line. "." is the checkout.
  outputs:
    description: Globs of files to bring back, one a line.
  env:
    description: Variables for the command, as NAME or NAME=value, one a line.
  secrets:
    description: The names of this step's variables to pass as secrets, one a line.
  tags:
    description: More tags, as key=value, one a line.
  options:
    description: Other options of "muster run", such as --timeout 30m.
  token:
    description: A stored token. Without one, the job's OIDC token is exchanged.
  audience:
    description: The trust's audience, if it is not the server's URL.
  trust:
    description: The trust to use, if several admit the job.

outputs:
  exit-code:
    description: The command's exit code, or 125 if it has none.
    value: ${{ steps.muster.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: muster
      name: Run on the fleet
      shell: bash
      # Inputs travel in variables, since an expression inside a script would be read by the shell.
      env:
        MUSTER_URL: ${{ inputs.url || env.MUSTER_URL }}
        MUSTER_TOKEN: ${{ inputs.token || env.MUSTER_TOKEN }}
        MUSTER_AUDIENCE: ${{ inputs.audience || env.MUSTER_AUDIENCE }}
        MUSTER_TRUST: ${{ inputs.trust || env.MUSTER_TRUST }}
        MUSTER_POOL: ${{ inputs.pool || env.MUSTER_POOL }}
        MUSTER_COMMAND: ${{ inputs.command }}
        MUSTER_ARGS: ${{ inputs.args }}
        MUSTER_DIMENSIONS: ${{ inputs.dimensions }}
        MUSTER_INPUTS: ${{ inputs.inputs }}
        MUSTER_OUTPUTS: ${{ inputs.outputs }}
        MUSTER_ENV: ${{ inputs.env }}
        MUSTER_SECRETS: ${{ inputs.secrets }}
        MUSTER_TAGS: ${{ inputs.tags }}
        MUSTER_OPTIONS: ${{ inputs.options }}
      # `exec` lets the signal of a canceled job reach muster.
      run: |
        if command -v muster >/dev/null; then exec muster step; fi
        cli=$GITHUB_ACTION_PATH/dist/cli/muster.cjs
        if [ ! -e "$cli" ]; then
          (cd "$GITHUB_ACTION_PATH" && npm ci --include=dev --ignore-scripts --no-audit --no-fund && node scripts/bundle-cli.js)
        fi
        exec node "$cli" step
