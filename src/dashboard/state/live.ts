import { useEffect, useState } from "preact/hooks";
import type { MusterClient } from "../../client/client.ts";
import type { CallOptions } from "../../client/connection.ts";
import { signedIn } from "./session.ts";
import { Store } from "./store.ts";

/** The page asks on a beat, not on each event: a busy pool has thousands of those a second. */
const EVERY_MS = 2000;
/** A slow read rests this many times as long as it took, so that an open page never loads the server. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 20_000;

const changes = new Store(0);

/** Has everything on the page read again now. */
export const refresh = (): void => changes.set(changes.value + 1);

export const isVisible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));

export interface Live<T> {
  data?: T;
  error?: Error;
  /** The data is still that of an earlier subject. */
  isBehind?: boolean;
}

/**
 * Reads again and again while the page is in view. `subject` names what is read; when it changes,
 * the old data stays up until the new has come.
 */
export function useLive<T>(
  read: (client: MusterClient, options: CallOptions) => Promise<T>,
  subject: unknown[],
  everyMs = EVERY_MS,
): Live<T> {
  const [live, setLive] = useState<Live<T> & { subject: unknown[] }>({ subject });
  const triggers = [isVisible.use(), changes.use()];

  useEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    let timer: number | undefined;

    async function readAndRest(): Promise<void> {
      const startedMs = performance.now();
      const result = await read(signedIn().reader, { signal }).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (signal.aborted) return;
      setLive({ ...result, subject });
      const restMs = Math.min((performance.now() - startedMs) * REST_FACTOR, LONGEST_REST_MS);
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
