import type { IncomingMessage } from "node:http";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import type { Call } from "./call.ts";
import { pastShare } from "./load.ts";

/** A body this small is always read, whatever else its token holds. */
const SMALL_BYTES = 4096;

const tooLarge = (): Problem =>
  new Problem(
    "too_large",
    `The body is over the limit of ${LIMITS.bodyBytes / 2 ** 20} MiB: send it in parts.`,
  );

/** The length that a request states for its body, or 0. */
export function declaredBytes({ headers }: IncomingMessage): number {
  const bytes = Number(headers["content-length"] ?? 0);
  if (bytes > LIMITS.bodyBytes) throw tooLarge();
  return bytes;
}

/** Reads a body whatever its type. After a refusal the rest is discarded, so the sender still gets the reply. */
export function readBytes(call: Call): Buffer | Promise<Buffer> {
  const request = call.request.raw;
  const { complete, destroyed, readableLength } = request;
  if (complete && !destroyed && readableLength > 0 && readableLength <= SMALL_BYTES)
    return request.read() as Buffer;
  declaredBytes(request);
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] | undefined = [];
    let size = 0;
    const settle = (refusal?: Problem): void => {
      if (!chunks) return;
      if (refusal) reject(refusal);
      else resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, size));
      chunks = undefined;
    };
    const cutOff = (): void =>
      chunks && settle(new Problem("invalid_request", "The connection closed before the body ended."));
    if (request.destroyed) return cutOff();
    request.on("data", (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      size += chunk.length;
      if (size <= SMALL_BYTES) return;
      // Revoking a token frees what its stalled uploads hold.
      if (size - chunk.length <= SMALL_BYTES) call.onGone(cutOff);
      if (size > LIMITS.bodyBytes) settle(tooLarge());
      else if (size > call.hold.amount && !call.tryToHold(size)) settle(pastShare());
    });
    request.on("end", settle);
    request.on("close", cutOff);
  });
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeText(bytes: Buffer): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Problem("invalid_request", "The body is not UTF-8: send uncompressed JSON in that encoding.");
  }
}
