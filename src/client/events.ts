import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { FeedEvent } from "../protocol/index.ts";
import { onAbort } from "./abort.ts";
import type { CallOptions, Connection } from "./connection.ts";
import { unexpectedReply } from "./error.ts";
import { parseJson } from "./json.ts";
import { retryDelayMs, sleep } from "./retry.ts";

/** The server sends a comment more often than this, so a longer silence is a dead connection. */
const SILENCE_MS = 60_000;

export interface EventOptions extends CallOptions {
  /** The id of the last event seen. Without it, the events start now. */
  after?: string;
  /** Called on each connection, once no later event can be missed: the moment to load what they update. */
  onOpen?(): void;
}

/** Each message, until the stream ends, breaks or falls silent. */
async function* readMessages(
  body: AsyncIterable<Uint8Array>,
  hangUp: () => void,
): AsyncGenerator<EventSourceMessage> {
  const decoder = new TextDecoder();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  let silence = setTimeout(hangUp, SILENCE_MS);
  try {
    for await (const chunk of body) {
      clearTimeout(silence);
      parser.feed(decoder.decode(chunk, { stream: true }));
      yield* messages.splice(0);
      silence = setTimeout(hangUp, SILENCE_MS);
    }
  } catch {
    // The caller reconnects.
  } finally {
    clearTimeout(silence);
  }
}

export async function* streamEvents(
  connection: Connection,
  query: object,
  options: EventOptions,
): AsyncGenerator<FeedEvent> {
  const { signal, retrySecs } = options;
  let lastId = options.after;
  for (let fruitless = 0; ; fruitless++) {
    const headers = { accept: "text/event-stream", ...(lastId && { "last-event-id": lastId }) };
    const call = { method: "GET", path: "/v1/events", query, headers, signal, retrySecs } as const;
    const { reply, hangUp } = await connection.send(call, async (reply, hangUp) => ({ reply, hangUp }));
    const stopListening = onAbort(signal, hangUp);
    try {
      signal?.throwIfAborted();
      if (!reply.header("content-type")?.includes("event-stream"))
        throw unexpectedReply(connection.url, reply.status);
      lastId = reply.header("muster-event-id") ?? lastId;
      options.onOpen?.();
      for await (const { id, event, data } of readMessages(reply.body, hangUp)) {
        signal?.throwIfAborted();
        lastId = id ?? lastId;
        if (event !== "task" && event !== "gap") continue;
        fruitless = 0;
        yield { event, id: lastId, data: parseJson(data) } as FeedEvent;
      }
    } finally {
      stopListening();
      hangUp();
    }
    await sleep(retryDelayMs(fruitless), signal);
  }
}
