// A pack carries many chunks in one request, and holds them in one file:
// a count, then each chunk's SHA-256 and size, then the chunks. Numbers are 32-bit and big-endian.
// Unlike tar it lists everything first, so one small read tells where each chunk lies.
import { hash } from "node:crypto";
import { FILE_LIMITS } from "../protocol/file-limits.ts";

const COUNT_BYTES = 4;
const HASH_BYTES = 32;
const ROW_BYTES = HASH_BYTES + 4;

export interface Chunk {
  hash: string;
  size: number;
}

export interface PackedChunk extends Chunk {
  offset: number;
}

export class BadPack extends Error {}

export const hashOf = (bytes: Uint8Array | string): string => hash("sha256", bytes);

export const headerBytes = (chunks: number): number => COUNT_BYTES + chunks * ROW_BYTES;

export const bytesIn = (chunks: Iterable<{ size: number }>): number =>
  Array.from(chunks).reduce((sum, { size }) => sum + size, 0);

/** A pack with its header written. The caller fills in each chunk at its offset. */
export function layOutPack<C extends Chunk>(chunks: C[], into?: Buffer): { pack: Buffer; offsets: number[] } {
  let end = headerBytes(chunks.length);
  const length = end + bytesIn(chunks);
  const pack = into?.subarray(0, length) ?? Buffer.allocUnsafe(length);
  pack.writeUInt32BE(chunks.length);
  const offsets = chunks.map(({ hash, size }, at) => {
    pack.write(hash, headerBytes(at), "hex");
    pack.writeUInt32BE(size, headerBytes(at) + HASH_BYTES);
    return (end += size) - size;
  });
  return { pack, offsets };
}

export const bytesOf = (pack: Buffer, { offset, size }: PackedChunk): Buffer =>
  pack.subarray(offset, offset + size);

export const isIntact = (pack: Buffer, chunk: PackedChunk): boolean =>
  hashOf(bytesOf(pack, chunk)) === chunk.hash;

/** `start` must hold at least the header of a pack that is `packBytes` long. */
export function readHeader(start: Buffer, packBytes = start.length): PackedChunk[] {
  const count = start.length >= COUNT_BYTES ? start.readUInt32BE() : Infinity;
  let end = headerBytes(count);
  if (count > FILE_LIMITS.packChunks || end > start.length)
    throw new BadPack(`it must start with a list of up to ${FILE_LIMITS.packChunks} chunks`);
  const chunks = Array.from({ length: count }, (_, at) => {
    const row = headerBytes(at);
    const size = start.readUInt32BE(row + HASH_BYTES);
    return { hash: start.toString("hex", row, row + HASH_BYTES), size, offset: (end += size) - size };
  });
  if (end !== packBytes) throw new BadPack(`its list makes it ${end} bytes long, and it has ${packBytes}`);
  return chunks;
}

/** Groups chunks, in order, into packs. Each holds at least one chunk. */
export function* inPacks<C extends { size: number }>(
  chunks: Iterable<C>,
  mostBytes: number = FILE_LIMITS.packBytes,
): Generator<C[]> {
  let batch: C[] = [];
  let bytes = 0;
  for (const chunk of chunks) {
    const isFull =
      batch.length === FILE_LIMITS.packChunks ||
      headerBytes(batch.length + 1) + bytes + chunk.size > mostBytes;
    if (isFull && batch.length > 0) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(chunk);
    bytes += chunk.size;
  }
  if (batch.length > 0) yield batch;
}
