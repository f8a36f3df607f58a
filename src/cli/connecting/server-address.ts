import type { MusterClient } from "../../client/client.ts";
import { connect, DEFAULT_URL } from "../../client/connect.ts";
import { baseUrl, type ClientOptions } from "../../client/connection.ts";
import { findJobToken } from "../../client/job-token.ts";
import { nodeTransport } from "../../client/node-transport.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import { findLocalServer } from "./data-dir.ts";

/** The token that this machine's server keeps is for this machine alone. */
export function findServer(
  env = process.env,
  local = findLocalServer(),
): Pick<ClientOptions, "url" | "token"> {
  const url = baseUrl(env.MUSTER_URL ?? local.url ?? DEFAULT_URL);
  // GitHub offers its token unasked, also to a job that runs a server of its own. MUSTER_ID_TOKEN is meant.
  const mayUseLocal = (isLoopback(url) || url === local.url) && !env.MUSTER_ID_TOKEN;
  const jobToken = env.MUSTER_URL ? findJobToken(env, nodeTransport) : undefined;
  const token = env.MUSTER_TOKEN ?? (mayUseLocal ? local.token : undefined) ?? jobToken;
  if (token) return { url, token };
  const orOidc = env.GITHUB_ACTIONS ? ', or give the job the permission "id-token: write"' : "";
  throw new Error(
    env.MUSTER_URL
      ? `Set MUSTER_TOKEN to a token for ${url}${orOidc}.`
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
