import { FILE_LIMITS } from "../protocol/file-limits.ts";
import type { FileEntry } from "../tree/entry.ts";
import { bytesOf, readHeader } from "../tree/pack.ts";
import type { Call } from "./call.ts";
import { piecesOf, writePieces } from "./replies.ts";

const { chunkBytes } = FILE_LIMITS;
/** As many as always fit in one pack. */
const CHUNKS_PER_READ = FILE_LIMITS.packBytes / chunkBytes - 1;

/** Anybody's HTML or SVG must never run under this server's origin, where the dashboard keeps its token. */
export const DOWNLOAD_HEADERS = {
  "content-type": "application/octet-stream",
  "content-disposition": "attachment",
  "content-security-policy": "sandbox; default-src 'none'",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** A range of any other form, or for another version of the file, is ignored, as HTTP allows. */
function rangeOf({ request }: Call, size: number, etag: string): [start: number, end: number] | undefined {
  const { range = "", "if-range": version = etag } = request.headers;
  const [, first, last] = /^bytes=(\d+)-(\d*)$/i.exec(range.trim()) ?? [];
  const [start, end] = [Number(first), last ? Math.min(Number(last) + 1, size) : size];
  return version === etag && start < end ? [start, end] : undefined;
}

function attachmentNamed(path: string): string {
  const name = encodeURIComponent(path.split("/").at(-1)!);
  return `attachment; filename*=UTF-8''${name.replace(/['()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`)}`;
}

/** Streams a file, a pack at a time. Each chunk is checked first, since the reader may have no way to. */
export async function sendFile(call: Call, pool: string, manifest: string, file: FileEntry): Promise<void> {
  const etag = `"${manifest}"`;
  const range = rangeOf(call, file.size, etag);
  const [start, end] = range ?? [0, file.size];

  async function readFrom(position: number): Promise<Buffer> {
    const first = Math.floor(position / chunkBytes);
    const chunks = file.chunks.slice(first, Math.min(first + CHUNKS_PER_READ, Math.ceil(end / chunkBytes)));
    if (chunks.length === 0) return Buffer.alloc(0);
    const makeRoom = (bytes: number): Promise<void> => call.waitToHold(bytes);
    const pack = await call.services.files.download(pool, manifest, { chunks, verify: true }, makeRoom);
    const byHash = new Map(readHeader(pack).map((chunk) => [chunk.hash, bytesOf(pack, chunk)]));
    const bytes = Buffer.concat(chunks.map((hash) => byHash.get(hash)!));
    return bytes.subarray(position - first * chunkBytes, end - first * chunkBytes);
  }

  // Read before the head goes out, so that a failure can still be told.
  let bytes = await readFrom(start);
  if (call.gone) return;
  const response = call.reply.code(range ? 206 : 200).hijack().raw;
  response.writeHead(call.reply.statusCode, {
    ...DOWNLOAD_HEADERS,
    ...(range && { "content-range": `bytes ${start}-${end - 1}/${file.size}` }),
    "content-disposition": attachmentNamed(file.path),
    "content-length": end - start,
    "accept-ranges": "bytes",
    etag,
  });
  try {
    for (let position = start; bytes.length > 0 && !call.gone; bytes = await readFrom(position)) {
      await writePieces(call, piecesOf(bytes), bytes.length);
      position += bytes.length;
      if (position === end) break;
    }
    response.end();
  } catch {
    // Cut short of its length, it cannot be taken for the whole.
    response.destroy();
  }
}
