import type { MusterClient } from "../client/client.ts";
import { connect, DEFAULT_URL } from "../client/connect.ts";
import { baseUrl, type ClientOptions } from "../client/connection.ts";
import { findLocalServer } from "./data-dir.ts";

const isLoopback = (url: string): boolean =>
  /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

/** The token that this machine's server keeps is for this machine alone. */
export function findServer(env = process.env, local = findLocalServer()): { url: string; token: string } {
  const url = baseUrl(env.MUSTER_URL ?? local.url ?? DEFAULT_URL);
  const isLocal = isLoopback(url) || url === local.url;
  const token = env.MUSTER_TOKEN ?? (isLocal ? local.token : undefined);
  if (token) return { url, token };
  throw new Error(
    env.MUSTER_URL
      ? `Set MUSTER_TOKEN to a token for ${url}.`
      : 'No server was found here. Start one with "muster serve", or set MUSTER_URL and MUSTER_TOKEN.',
  );
}

/** A wrong address is told soon; a server that was there gets time to come back. */
export const openClient = (options?: Partial<ClientOptions>): MusterClient =>
  connect({ ...findServer(), firstContactSecs: 1, ...options });

/** For commands that last. Tasks go on through an outage, so these do too. */
export const openPatientClient = (tell: (text: string) => void): MusterClient =>
  openClient({
    retrySecs: 3600,
    onOutage: (error) => tell(error ? `${error.message} Trying again.` : "The server answers again."),
  });
