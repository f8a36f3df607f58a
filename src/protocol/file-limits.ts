const KIB = 1024;
const MIB = KIB * KIB;
const GIB = KIB * MIB;

/** The stated limits on files. This file imports nothing, so that the CLI starts fast. */
export const FILE_LIMITS = {
  /** Of a task's inputs, and of its outputs. */
  files: 200_000,
  bytes: 16 * GIB,
  pathBytes: 1024,
  outputs: 64,
  caches: 16,
  /** A file is cut into chunks of this size. A pack of one passes the 1 MB that nginx accepts by default. */
  chunkBytes: 512 * KIB,
  packBytes: 4 * MIB,
  packChunks: 8192,
  /** The ceiling of the store, unless `--files-max` gives another. */
  storedBytes: 20 * GIB,
  /** In the whole store. Each server keeps an index of them in memory. */
  storedChunks: 2_000_000,
} as const;
