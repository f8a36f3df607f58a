import type { MusterClient } from "../../client/client.ts";
import { connect } from "../../client/connect.ts";
import { hasCode } from "../../client/error.ts";
import type { Whoami } from "../../protocol/index.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import { readDataDir } from "./data-dir.ts";

const WARNING =
  "A task could read an admin token here, so this bot runs only the admin's own tasks. " +
  "To run everybody's, start it as a user of its own, with a bot token.";

/**
 * Returns the check of whether a task of this user could read an admin token of the client's server: the bot's own,
 * or one in a data directory. It looks anew each time, since the server may start after the bot.
 */
export function adminTokenCheck(
  client: MusterClient,
  signal: AbortSignal,
  warn: (text: string) => void,
): () => Promise<boolean> {
  const { url } = client;
  const isValid = new Map<string, boolean>();
  let self: Whoami | undefined;
  let hasWarned = false;

  async function isExposedIn(dataDir?: string): Promise<boolean> {
    const { token, url: localUrl } = readDataDir(dataDir);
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
    self ??= await client.whoami({ signal }).catch(() => undefined);
    // The poll that follows says what is wrong.
    if (!self) return true;
    const exposed = self.role === "admin" || (await isExposedIn()) || (await isExposedIn(self.dataDir));
    if (exposed && !hasWarned) warn(WARNING);
    hasWarned ||= exposed;
    return exposed;
  };
}
