# Extend .muster to run a command on a Muster fleet, show its log, and end with its exit code.
# docs/ci.md lists the variables. The job's image or its runner must have `muster`.
.muster:
  id_tokens:
    MUSTER_ID_TOKEN:
      aud: $MUSTER_URL
  script:
    # It reads the variables itself, so that this shell never does.
    - muster step
