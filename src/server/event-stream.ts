import type { Feed } from "../pools/index.ts";
import type { FeedEvent } from "../protocol/index.ts";
import type { Call } from "./call.ts";
import { asProblem } from "./problems.ts";
import { PIECE_BYTES, writePieces } from "./replies.ts";

const KEEP_ALIVE_MS = 15_000;

/** Readers that keep up are given the same events, so each is spelt out once. */
const frames = new WeakMap<FeedEvent, string>();

function frame(sent: FeedEvent): string {
  const { event, id, data } = sent;
  if (!frames.has(sent)) frames.set(sent, `event: ${event}\nid: ${id}\ndata: ${JSON.stringify(data)}\n\n`);
  return frames.get(sent)!;
}

function* piecesOf(texts: string[]): Generator<string> {
  let piece = "";
  for (const text of texts) {
    piece += text;
    if (piece.length < PIECE_BYTES) continue;
    yield piece;
    piece = "";
  }
  if (piece) yield piece;
}

/** Sends a feed as server-sent events. The next batch is pulled only once the last has been taken. */
export async function streamEvents(call: Call, feed: Feed): Promise<void> {
  if (call.gone) return;
  const { log } = call.services;
  const response = call.reply.hijack().raw;
  response.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
    "muster-event-id": feed.position,
    connection: "close",
  });
  // The id lets a reader resume even if it is cut off before its first event.
  response.write(`: connected\nid: ${feed.position}\n\n`);
  const keepAlive = setInterval(() => call.gone || response.write(": keep-alive\n\n"), KEEP_ALIVE_MS);
  try {
    for await (const events of feed) {
      if (call.gone) break;
      const texts = events.map(frame);
      const size = texts.reduce((sum, text) => sum + text.length, 0);
      await writePieces(call, piecesOf(texts), size);
    }
  } catch (error) {
    // The status is already sent. The reader resumes with Last-Event-ID.
    log.debug({ code: asProblem(error, "GET /v1/events", log).code }, "an event stream ended early");
  } finally {
    clearInterval(keepAlive);
    response.end();
  }
}
