// A large reply counts against its token's share until the reader has taken it, and goes out in pieces
// so that a slow reader can be told from a stalled one.
import type { OutgoingHttpHeaders } from "node:http";
import type { Call } from "./call.ts";

export const JSON_TYPE = "application/json; charset=utf-8";
/** A reply of one piece is small: it is never counted or refused. */
export const PIECE_BYTES = 65_536;

export type Encoded = Buffer | string | undefined;

/** Anything large comes out as bytes. */
export function encode(body: unknown): Encoded {
  if (body === undefined || Buffer.isBuffer(body)) return body;
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return text.length > PIECE_BYTES ? Buffer.from(text) : text;
}

const isLarge = (body: Encoded): body is Buffer => Buffer.isBuffer(body) && body.length > PIECE_BYTES;

/** A read whose reply does not fit is forgotten, and made again once there is room for it. */
export async function readWithinShare(call: Call, read: (call: Call) => Promise<Encoded>): Promise<Encoded> {
  const bodyOrSize = await read(call).then((body) =>
    isLarge(body) && !call.tryToHold(body.length) ? body.length : body,
  );
  if (typeof bodyOrSize !== "number") return bodyOrSize;
  await call.waitToHold(bodyOrSize);
  const query = call.query as { waitSecs?: number } | undefined;
  if (query?.waitSecs) query.waitSecs = 0;
  return read(call);
}

/** Waits for the reader to take what was written. False if it has left, or is dropped for stalling. */
function isTaken(call: Call): Promise<boolean> {
  const { limits } = call.services.load;
  const response = call.reply.raw;
  // Not the response's, which has none while it is behind another on the same connection.
  const { socket } = call.request.raw;
  const since = performance.now();
  return new Promise((resolve) => {
    const done = (): void => {
      clearInterval(timer);
      response.off("drain", done).off("close", done);
      resolve(!socket.destroyed);
    };
    const dropIfStalled = (): void => {
      const stalledMs = performance.now() - since;
      const isInTheWay = stalledMs >= limits.crowdedReaderMs && call.room.isShort(call.hold);
      if (isInTheWay || stalledMs >= limits.slowReaderMs) socket.destroy();
      if (socket.destroyed) done();
    };
    const timer = setInterval(dropIfStalled, Math.min(limits.crowdedReaderMs, limits.slowReaderMs) / 4);
    response.on("drain", done).on("close", done);
  });
}

/** Counts `size` whether or not it fits: what a write has done must be told. */
export async function writePieces(
  call: Call,
  pieces: Iterable<Buffer | string>,
  size: number,
): Promise<void> {
  const { room } = call;
  if (size > PIECE_BYTES) room.resize(call.hold, size);
  for (const piece of pieces) {
    if (call.gone) break;
    if (call.reply.raw.write(piece) || (await isTaken(call))) continue;
    // Those that came with a stalled reader are likely to stall too, so a newcomer goes before them.
    return room.resize(call.hold, 0, "newest");
  }
  call.release();
}

export function* piecesOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
}

export function sendReply(call: Call, body: Encoded): void {
  const { reply } = call;
  if (body !== undefined && !reply.hasHeader("content-type")) reply.type(JSON_TYPE);
  if (!isLarge(body)) {
    call.release();
    return void reply.send(body);
  }
  reply.header("content-length", body.length).hijack();
  reply.raw.writeHead(reply.statusCode, reply.getHeaders() as OutgoingHttpHeaders);
  void writePieces(call, piecesOf(body), body.length).then(() => reply.raw.end());
}
