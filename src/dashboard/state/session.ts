import { MusterClient } from "../../client/client.ts";
import type { ClientOptions } from "../../client/connection.ts";
import { hasCode, type MusterError } from "../../client/error.ts";
import { fetchTransport } from "../../client/transport.ts";
import type { Identity } from "../../protocol/index.ts";
import { replaceRoute, route } from "./route.ts";
import { Store } from "./store.ts";

interface SignedIn {
  status: "signed-in";
  identity: Identity;
  /** For reads: it rides out any outage, and reports it. */
  reader: MusterClient;
  /** For changes: it waits long for an answer, and gives up soon without a server. */
  writer: MusterClient;
}

type Session = SignedIn | { status: "checking" } | { status: "signed-out"; problem?: string };

const TOKEN_KEY = "muster.token";
const RETRY_MS = 3000;
const REFUSED = "The server does not accept this token. It may be mistyped, expired or revoked.";

export const session = new Store<Session>({ status: "checking" });
export const outage = new Store<{ since: number; message: string } | null>(null);

export const signedIn = (): SignedIn => session.value as SignedIn;

/** Whether the token's role allows what needs this one. */
export const may = (role: "submit" | "admin"): boolean => ["admin", role].includes(signedIn().identity.role);

export function signOut(problem?: string): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
  outage.set(null);
  session.set({ status: "signed-out", problem });
}

/** The server's own words for this are advice to a client that writes. */
const causeOf = ({ code, message }: MusterError): string =>
  code === "store_unavailable" ? "The server runs, but Redis does not answer it." : message;

function clientWith(token: string, options: Partial<ClientOptions>): MusterClient {
  return new MusterClient({
    url: new URL(".", location.href).href,
    token,
    async transport(request) {
      const reply = await fetchTransport(request);
      if (reply.status === 401) signOut(REFUSED);
      return reply;
    },
    ...options,
  });
}

/** The token lasts as long as the tab, unless it is to be remembered. */
export async function signIn(typed: string, remember: boolean): Promise<void> {
  const token = typed.trim().replace(/^bearer\s+/i, "");
  try {
    const writer = clientWith(token, { retrySecs: 2, timeoutSecs: 120 });
    const identity = await writer.whoami();
    if (identity.role === "bot")
      return signOut("This is a bot's token. Use one with the role read, submit or admin.");
    const reader = clientWith(token, {
      retrySecs: Infinity,
      timeoutSecs: 8,
      onOutage: (error) => outage.set(error && { since: Date.now(), message: causeOf(error) }),
    });
    (remember ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
    session.set({ status: "signed-in", identity, reader, writer });
  } catch (error) {
    if (!hasCode(error, "unauthenticated"))
      session.set({ status: "signed-out", problem: (error as Error).message });
  }
}

/** A link may carry a token in its fragment, which no server sees. It is taken out of the address at once. */
function takeLinkedToken(): boolean {
  const { token } = route.value.query;
  if (!token) return false;
  replaceRoute(location.hash.replace(/([?&])token=[^&]*&?/, "$1").replace(/[?&]$/, ""));
  sessionStorage.setItem(TOKEN_KEY, token);
  return true;
}

/** A token that was refused is no longer stored; with any other failure, it tries again. */
async function signInWithStored(): Promise<void> {
  const forTab = sessionStorage.getItem(TOKEN_KEY);
  const token = forTab ?? localStorage.getItem(TOKEN_KEY);
  if (token) {
    await signIn(token, !forTab);
    setTimeout(() => session.value.status === "signed-out" && signInWithStored(), RETRY_MS);
  } else if (session.value.status === "checking") signOut();
}

export function resumeSession(): void {
  takeLinkedToken();
  void signInWithStored();
  addEventListener("hashchange", () => takeLinkedToken() && signInWithStored());
}
