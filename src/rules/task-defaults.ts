/** A stored task holds only what differs from these, so changing one changes the store's format. */
export const STORED_DEFAULTS = {
  queueTimeoutMs: 86_400_000,
  timeoutMs: 21_600_000,
  maxAttempts: 3,
  retryOn: ["bot_lost", "bot_error"],
};
