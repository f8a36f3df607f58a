import { useEffect, useRef, useState } from "preact/hooks";
import { sleep } from "../../client/retry.ts";
import { isVisible } from "./live.ts";
import { signedIn } from "./session.ts";

/** A browser lays out this much text without a stutter. */
const KEPT_CHARS = 200_000;
const BETWEEN_READS_MS = 200;

export interface Output {
  text: string;
  /** The start is not in `text`. */
  isCut: boolean;
  complete: boolean;
  error?: Error;
}

/** Follows one attempt. A hidden tab lets go, since a browser has only six connections to a server. */
export function useOutput(task: string, attempt: number): Output {
  const [output, setOutput] = useState<Output>({ text: "", isCut: false, complete: false });
  const position = useRef({ offset: 0, decoder: new TextDecoder() }).current;
  const visible = isVisible.use();

  async function follow(signal: AbortSignal): Promise<void> {
    for (let complete = false; !complete; await sleep(BETWEEN_READS_MS, signal)) {
      const query = { attempt, offset: position.offset, waitSecs: 25 };
      const chunk = await signedIn().reader.readOutput(task, query, { signal });
      signal.throwIfAborted();
      complete = chunk.complete;
      position.offset = chunk.nextOffset;
      const more = position.decoder.decode(chunk.bytes, { stream: !complete });
      setOutput(({ text, isCut }) => ({
        text: (text + more).slice(-KEPT_CHARS),
        isCut: isCut || text.length + more.length > KEPT_CHARS,
        complete: chunk.complete,
      }));
    }
  }

  useEffect(() => {
    const ended = new AbortController();
    if (visible)
      follow(ended.signal).catch((error: Error) => {
        if (!ended.signal.aborted) setOutput((soFar) => ({ ...soFar, error }));
      });
    return () => ended.abort();
  }, [visible]);

  return output;
}
