import { useEffect, useState } from "preact/hooks";
import type { MusterClient } from "../../client/client.ts";
import type { CallOptions } from "../../client/connection.ts";
import { outage, signedIn } from "./session.ts";
import { Store } from "./store.ts";

/** The page asks on a beat, not on each event: a busy pool has thousands of those a second. */
const EVERY_MS = 2000;
/**
 * A slow read rests this many times as long as it took, so that an open page never loads the server. It must
 * be slow twice in a row, since once may be the network.
 */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 20_000;

const changes = new Store(0);

/** Has everything on the page read again now. */
export const refresh = (): void => changes.set(changes.value + 1);

outage.listen(() => !outage.value && signedIn().status === "signed-in" && refresh());
for (const change of ["online", "offline"]) addEventListener(change, refresh);

export const isVisible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

export type Read<T> = (client: MusterClient, options: CallOptions) => Promise<T>;

export interface Live<T> {
  data?: T;
  error?: Error;
  /** With an error: what was read before it. */
  earlier?: T;
  /** The data is still that of an earlier subject. */
  isBehind?: boolean;
}

/**
 * Reads again and again while the page is in view. `subject` names what is read; when it changes,
 * the old data stays up until the new has come.
 */
export function useLive<T>(read: Read<T>, subject: unknown[], everyMs = EVERY_MS): Live<T> {
  const [live, setLive] = useState<Live<T> & { subject: unknown[] }>({ subject });
  const triggers = [isVisible.use(), changes.use()];

  useEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    let timer: number | undefined;
    let lastTookMs = 0;

    async function readAndRest(): Promise<void> {
      const startedMs = performance.now();
      const result = await read(signedIn().reader, { signal }).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setLive(({ data, earlier }) => ({ ...result, earlier: data ?? earlier, subject }));
      const tookMs = performance.now() - startedMs;
      const restMs = Math.min(Math.min(tookMs, lastTookMs) * REST_FACTOR, LONGEST_REST_MS);
      lastTookMs = tookMs;
      if (isVisible.value) timer = window.setTimeout(readAndRest, Math.max(everyMs, restMs));
    }

    void readAndRest();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [...subject, ...triggers]);

  return { ...live, isBehind: subject.some((part, index) => part !== live.subject[index]) };
}
