import { MusterClient } from "../../client/client.ts";
import type { ClientOptions } from "../../client/connection.ts";
import { hasCode } from "../../client/error.ts";
import { fetchTransport } from "../../client/transport.ts";
import type { Identity } from "../../protocol/index.ts";
import { causeOf } from "./failures.ts";
import { replaceRoute, route } from "./route.ts";
import { Store } from "./store.ts";
import {
  forgetEverywhere,
  forgetToken,
  keepToken,
  onForgottenElsewhere,
  storedToken,
} from "./stored-token.ts";
import { toast } from "./toast.ts";

interface SignedIn {
  status: "signed-in";
  token: string;
  identity: Identity;
  /** For reads: it rides out any outage, and reports it. */
  reader: MusterClient;
  /** For changes: it waits long for an answer, and gives up soon without a server. */
  writer: MusterClient;
}

type Session = SignedIn | { status: "checking" } | { status: "signed-out"; problem?: string };

/** Why a token was not taken. One that is not refused may be tried again. */
interface Failure {
  problem: string;
  isRefused: boolean;
}

const RETRY_MS = 3000;
const REFUSED = "The server does not accept this token. It may be mistyped, expired or revoked.";
const FOR_BOTS = "This is a bot's token. Use one with the role read, submit or admin.";

export const session = new Store<Session>({ status: "checking" });
export const outage = new Store<{ since: number; message: string } | null>(null);

/** Counts sign-ins and sign-outs, so that a slow try cannot undo a later one. */
let turn = 0;

export const signedIn = (): SignedIn => session.value as SignedIn;

/** Whether the token's role allows what needs this one. */
export const may = (role: "submit" | "admin"): boolean => ["admin", role].includes(signedIn().identity.role);

function change(next: Session): void {
  turn++;
  outage.set(null);
  session.set(next);
}

export function signOut(): void {
  forgetEverywhere();
  change({ status: "signed-out" });
}

function clientWith(token: string, options: Partial<ClientOptions>): MusterClient {
  return new MusterClient({
    url: new URL(".", location.href).href,
    token,
    async transport(request) {
      const reply = await fetchTransport(request);
      if (reply.status !== 401) return reply;
      forgetToken(token);
      if (signedIn().token === token) change({ status: "signed-out", problem: REFUSED });
      return reply;
    },
    ...options,
  });
}

/** Changes nothing unless the server accepts the token. */
async function tryToken(typed: string, remember: boolean): Promise<Failure | undefined> {
  const token = typed.trim().replace(/^bearer\s+/i, "");
  const began = turn;
  try {
    const writer = clientWith(token, { retrySecs: 2, timeoutSecs: 120 });
    const identity = await writer.whoami();
    if (identity.role === "bot") return { problem: FOR_BOTS, isRefused: true };
    if (turn !== began) return undefined;
    const reader = clientWith(token, {
      retrySecs: Infinity,
      timeoutSecs: 8,
      onOutage: (error) => outage.set(error && { since: Date.now(), message: causeOf(error) }),
    });
    keepToken(token, remember);
    change({ status: "signed-in", token, identity, reader, writer });
    return undefined;
  } catch (error) {
    if (hasCode(error, "unauthenticated")) return { problem: REFUSED, isRefused: true };
    return { problem: causeOf(error as Error), isRefused: error instanceof TypeError };
  }
}

function showProblem(problem?: string): void {
  if (session.value.status !== "signed-in") session.set({ status: "signed-out", problem });
}

/** The token lasts as long as the tab, unless it is to be remembered. */
export async function signIn(typed: string, remember: boolean): Promise<void> {
  const failure = await tryToken(typed, remember);
  if (failure) showProblem(failure.problem);
}

/** Tries until the server answers. Resolves with why it refused the token, if it did. */
async function persistWith(token: string, remember: boolean): Promise<string | undefined> {
  for (const began = turn; turn === began; await new Promise((wake) => setTimeout(wake, RETRY_MS))) {
    const failure = await tryToken(token, remember);
    if (!failure || failure.isRefused) return failure?.problem;
    showProblem(failure.problem);
  }
  return undefined;
}

/** A link may carry a token in its fragment, which no server sees. It is taken out of the address at once. */
function takeLinkedToken(): string | undefined {
  const { token } = route.value.query;
  if (token) replaceRoute(location.hash.replace(/([?&])token=[^&]*&?/, "$1").replace(/[?&]$/, ""));
  return token;
}

async function enter(linked: string | undefined): Promise<void> {
  const ofLink = linked && (await persistWith(linked, false));
  const stored = session.value.status === "signed-in" ? undefined : storedToken();
  const ofStored = stored && (await persistWith(stored.token, stored.isRemembered));
  showProblem(ofLink || ofStored);
  if (ofLink && session.value.status === "signed-in")
    toast.set({
      text: `That link's token does not work, so you stay signed in as ${signedIn().identity.name}.`,
      isError: true,
    });
}

export function resumeSession(): void {
  void enter(takeLinkedToken());
  addEventListener("hashchange", () => {
    const linked = takeLinkedToken();
    if (linked) void enter(linked);
  });
  onForgottenElsewhere(() => change({ status: "signed-out" }));
}
