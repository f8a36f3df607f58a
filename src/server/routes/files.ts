import { getTask } from "../../pools/index.ts";
import { isHash } from "../../protocol/file-names.ts";
import {
  CheckManifestReply,
  DownloadRequest,
  PageQuery,
  PoolQuery,
  Problem,
  ReadFileQuery,
  type Task,
  type TaskFile,
  TaskFilePage,
} from "../../protocol/index.ts";
import { show } from "../../protocol/invalid.ts";
import { type Entry, isFile, isLog } from "../../tree/entry.ts";
import type { Call } from "../call.ts";
import { DOWNLOAD_HEADERS, sendFile } from "../file-download.ts";
import { RAW_BODY, route } from "../route.ts";

const BYTES_TYPE = "application/octet-stream";

function manifestOf(call: Call<{ pool: string }>): [pool: string, manifest: string] {
  const { pool } = call.allowed(call.query);
  const hash = call.param("hash").trim().toLowerCase();
  if (isHash(hash)) return [pool, hash];
  throw new Problem("not_found", `There is no manifest ${show(hash)}: name one by the SHA-256 of its root.`);
}

async function filesOf(call: Call): Promise<{ pool: string; manifest: string; entries: Entry[] }> {
  const task = await getTask(call.scheduler, call.task(), { waitSecs: 0 }, call);
  const { pool, files } = JSON.parse(task) as Task;
  return {
    pool,
    manifest: files ?? "",
    entries: files ? await call.services.files.entries(pool, files) : [],
  };
}

const viewOf = (entry: Entry): TaskFile => ({
  path: entry.path,
  type: isFile(entry) ? "file" : "link" in entry ? "link" : "directory",
  size: isFile(entry) ? entry.size : 0,
  executable: "executable" in entry,
  link: "link" in entry ? entry.link : null,
  log: isLog(entry),
});

export const fileRoutes = [
  route({
    id: "listFiles",
    method: "GET",
    url: "/v1/tasks/:id/files",
    summary: "List the files that a task left",
    query: PageQuery,
    replies: { 200: { description: "Those of its last attempt.", schema: TaskFilePage } },
    errors: ["files_missing", "files_unavailable"],
    async handle(call) {
      const { cursor = "0", limit } = call.query;
      const { entries } = await filesOf(call);
      if (!/^\d+$/.test(cursor))
        throw new Problem("invalid_request", "cursor must be the nextCursor of the page before.");
      const end = Number(cursor) + limit;
      const items = entries.slice(Number(cursor), end).map(viewOf);
      return { items, nextCursor: end < entries.length ? String(end) : null };
    },
  }),
  route({
    id: "readFile",
    method: "GET",
    url: "/v1/tasks/:id/file",
    summary: "Download one file that a task left",
    query: ReadFileQuery,
    headers: { Range: "`bytes=START-` or `bytes=START-END`, to resume." },
    replies: {
      200: { description: "The file, as an attachment.", text: BYTES_TYPE },
      206: { description: "The range that was asked for.", text: BYTES_TYPE },
    },
    errors: ["files_missing", "files_unavailable"],
    transfer: true,
    async handle(call) {
      const { path } = call.query;
      const { pool, manifest, entries } = await filesOf(call);
      const file = entries.find((entry) => entry.path === path);
      if (file && isFile(file)) return sendFile(call, pool, manifest, file);
      throw new Problem("not_found", `The task left no file ${show(path)}: list its files for their paths.`);
    },
  }),
  route({
    id: "checkManifest",
    method: "POST",
    url: "/v1/manifests/:hash/check",
    summary: "Ask what a manifest still lacks",
    description:
      "This and each upload keep its files for ten minutes, in which a task should come to name it.",
    query: PoolQuery,
    replies: {
      200: { description: "Its root, else its pages, else its chunks.", schema: CheckManifestReply },
    },
    errors: ["files_full", "files_unavailable"],
    transfer: true,
    handle: async (call) => ({ missing: await call.services.files.missing(...manifestOf(call)) }),
  }),
  route({
    id: "uploadChunks",
    method: "POST",
    url: "/v1/manifests/:hash/upload",
    summary: "Upload a pack of a manifest's chunks",
    description:
      "A pack is a count, then each chunk's SHA-256 (32 bytes) and size, then the chunks. Numbers are 32-bit and big-endian.",
    query: PoolQuery,
    body: RAW_BODY,
    replies: { 204: { description: "Checked against their hashes, and stored." } },
    errors: ["files_full", "files_unavailable"],
    transfer: true,
    handle: (call) => call.services.files.upload(...manifestOf(call), call.body),
  }),
  route({
    id: "downloadChunks",
    method: "POST",
    url: "/v1/manifests/:hash/download",
    summary: "Download a pack of a manifest's chunks",
    query: PoolQuery,
    body: DownloadRequest,
    replies: { 200: { description: "As many as fit in 4 MiB, from the first on.", text: BYTES_TYPE } },
    errors: ["files_missing", "files_unavailable"],
    transfer: true,
    async handle(call) {
      const makeRoom = (bytes: number): Promise<void> => call.waitToHold(bytes);
      const pack = await call.services.files.download(...manifestOf(call), call.body, makeRoom);
      call.reply.headers(DOWNLOAD_HEADERS);
      return pack;
    },
  }),
];
