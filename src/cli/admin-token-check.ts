import { connect } from "../client/connect.ts";
import { hasCode } from "../client/error.ts";
import { isLoopback } from "../protocol/loopback.ts";
import { readDataDir } from "./data-dir.ts";

const WARNING =
  "A task could read the server's admin token here, so this bot runs only the admin's own tasks. " +
  "To run everybody's, start it as a user of its own, with a bot token.";

/**
 * Returns the check of whether a task of this user could read the admin token of the server at `url`.
 * It looks anew each time, since the server may start after the bot.
 */
export function adminTokenCheck(url: string, warn: (text: string) => void): () => Promise<boolean> {
  const isValid = new Map<string, boolean>();
  let hasWarned = false;

  async function isExposed(): Promise<boolean> {
    const { token, url: localUrl } = readDataDir();
    if (!token) return false;
    // The token never leaves this machine. While its server runs, any address could be a proxy's for it.
    if (!isLoopback(url) && url !== localUrl) return localUrl !== undefined;
    if (!isValid.has(token)) {
      await (async () => connect({ url, token, retrySecs: 0, timeoutSecs: 5 }).whoami())().then(
        () => isValid.set(token, true),
        (error) => hasCode(error, "unauthenticated") && isValid.set(token, false),
      );
    }
    return isValid.get(token) ?? true;
  }

  return async () => {
    const exposed = await isExposed();
    if (exposed && !hasWarned) warn(WARNING);
    hasWarned ||= exposed;
    return exposed;
  };
}
