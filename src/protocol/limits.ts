const KIB = 1024;
const MIB = KIB * KIB;
const DAY_SECS = 86_400;

/** Every stated limit. This file imports nothing, so that the client and the CLI start fast. */
export const LIMITS = {
  bodyBytes: 4 * MIB,
  /** Of a payload, and of a result. */
  payloadBytes: 256 * KIB,
  payloadDepth: 100,
  dimensionKeys: 128,
  dimensionKeyChars: 128,
  dimensionValues: 256,
  dimensionValueChars: 256,
  secrets: 64,
  /** Of all of a task's secrets. */
  secretsBytes: 64 * KIB,
  /** Of a task, and of a bot. */
  resources: 16,
  resourceUnits: 256,
  /** Of a resource's name, and of a unit's. */
  resourceChars: 64,
  tags: 64,
  tagKeyChars: 128,
  /** Of a bot, owner, kind, group, alias or any key. */
  nameChars: 256,
  /** Of a task's name, a tag's value or a reason. */
  textChars: 1024,
  batchTasks: 1000,
  pollTasks: 1000,
  fallbacks: 7,
  attempts: 1000,
  /** How many of a task's are remembered. */
  releasedRuns: 10,
  preferences: 16,
  taskDependencies: 1000,
  batchDependencies: 10_000,
  pools: 1000,
  poolQueues: 100_000,
  poolBots: 100_000,
  /** In a pool. Past it, those that are due first are dropped. */
  pendingWebhooks: 100_000,
  groups: 100,
  /** Of `costs`, and of `weights`. */
  settingEntries: 1000,
  pageItems: 1000,
  /** A cost, capacity, budget, weight or count. */
  amount: 1e9,
  durationSecs: 3650 * DAY_SECS,
  agingSecs: 365 * DAY_SECS,
  seriesSecs: DAY_SECS,
  waitSecs: 300,
  leaseSecs: 3600,
  tokens: 10_000,
  trusts: 1000,
  trustClaims: 32,
  jobTokenSecs: 7 * DAY_SECS,
  /** Of admins' actions, and as many of submitters'. */
  auditEntries: 10_000,
  auditDetailBytes: 4 * KIB,
  /** On one server. */
  parkedPolls: 50_000,
  /** On one server: event streams, and reads that wait. */
  watchers: 20_000,
  /** On one server: bytes of large bodies and replies, of which each token has a share. */
  pendingBytes: 64 * MIB,
} as const;

export const DEFAULT_POOL = "default";
