import { MusterClient } from "./client.ts";
import type { ClientOptions } from "./connection.ts";
import { findJobToken } from "./job-token.ts";
import { nodeTransport } from "./node-transport.ts";

export const DEFAULT_URL = "http://127.0.0.1:8470";

/** A client for Node, which takes what is not given from MUSTER_URL and MUSTER_TOKEN, or from its CI job. */
export function connect(options: Partial<ClientOptions> = {}): MusterClient {
  const url = options.url ?? (process.env.MUSTER_URL || DEFAULT_URL);
  const token = options.token ?? (process.env.MUSTER_TOKEN || findJobToken(process.env, nodeTransport));
  if (!token) throw new TypeError("No token: set MUSTER_TOKEN, or pass `token`.");
  return new MusterClient({ transport: nodeTransport, ...options, url, token });
}
