import { MusterError, unreachable } from "./error.ts";
import { readText, type Transport } from "./transport.ts";

/** The OIDC token that a CI system gives its job, to be exchanged for one of Muster's. */
export interface JobToken {
  /** Called for each exchange, with the server's URL. */
  get(url: string, signal: AbortSignal): string | Promise<string>;
  /** The name of the trust to use, if several admit the job. */
  trust?: string;
}

async function askGitHub(
  url: URL,
  bearer: string,
  transport: Transport,
  signal: AbortSignal,
): Promise<string> {
  const headers = { authorization: `Bearer ${bearer}`, accept: "application/json" };
  const reply = await transport({ method: "GET", url: url.href, headers, signal }).catch((error) =>
    Promise.reject(unreachable(url.origin, error)),
  );
  const text = await readText(reply);
  const isToken = reply.status === 200 && reply.header("content-type")?.includes("json");
  const value = isToken && (JSON.parse(text) as { value?: string }).value;
  if (value) return value;
  throw new MusterError(`GitHub gave no OIDC token for this job (HTTP ${reply.status}).`, {
    code: "unexpected_reply",
    status: reply.status,
  });
}

/** GitLab puts it in a variable that the job names. GitHub gives it on request, with `id-token: write`. */
export function findJobToken(env: NodeJS.ProcessEnv, transport: Transport): JobToken | undefined {
  const { MUSTER_ID_TOKEN: given, ACTIONS_ID_TOKEN_REQUEST_URL: address } = env;
  const bearer = env.ACTIONS_ID_TOKEN_REQUEST_TOKEN;
  const trust = env.MUSTER_TRUST?.trim() || undefined;
  if (given?.trim()) return { trust, get: () => given };
  if (!address || !bearer) return undefined;
  return {
    trust,
    get(serverUrl, signal) {
      const url = new URL(address);
      url.searchParams.set("audience", env.MUSTER_AUDIENCE?.trim() || serverUrl);
      return askGitHub(url, bearer, transport, signal);
    },
  };
}
