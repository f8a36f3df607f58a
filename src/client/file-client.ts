import type * as Api from "../protocol/index.ts";
import { AccessClient } from "./access-client.ts";
import { type Call, type CallOptions, type Connection, segment } from "./connection.ts";
import { readBytes } from "./transport.ts";
import type { HttpReply } from "./transport.ts";

type InPool = { pool?: string };

/** On top of the client's timeout, since a pack may take long on a slow link. */
const TRANSFER_SECS = 90;

const manifestCall = (manifest: string, action: string, query: InPool, options?: CallOptions): Call => ({
  ...options,
  method: "POST",
  path: `/v1/manifests/${segment(manifest)}/${action}`,
  query,
  waitSecs: TRANSFER_SECS,
});

async function readInto(into: Uint8Array, { body }: HttpReply): Promise<Uint8Array> {
  let length = 0;
  for await (const bytes of body) {
    into.set(bytes, length);
    length += bytes.length;
  }
  return into.subarray(0, length);
}

/** The client's methods for files. Moving a whole tree needs a file system, so that is apart from the client. */
export class FileClient extends AccessClient {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    super(connection);
    this.#connection = connection;
  }

  listFiles(id: string, query: Api.PageQueryInput = {}, options?: CallOptions): Promise<Api.TaskFilePage> {
    return this.#connection.json({
      ...options,
      method: "GET",
      path: `/v1/tasks/${segment(id)}/files`,
      query,
    });
  }

  /** The file's bytes as they come. A connection that breaks midway makes the iteration throw. */
  readFile(id: string, path: string, options?: CallOptions): Promise<AsyncIterable<Uint8Array>> {
    const call: Call = { ...options, method: "GET", path: `/v1/tasks/${segment(id)}/file`, query: { path } };
    return this.#connection.send(call, async ({ body }) => body);
  }

  checkManifest(
    manifest: string,
    query: InPool = {},
    options?: CallOptions,
  ): Promise<Api.CheckManifestReply> {
    return this.#connection.json(manifestCall(manifest, "check", query, options));
  }

  uploadChunks(manifest: string, pack: Uint8Array, query: InPool = {}, options?: CallOptions): Promise<void> {
    return this.#connection.json({ ...manifestCall(manifest, "upload", query, options), bytes: pack });
  }

  /** `into` is 4 MiB of memory for the pack, which spares finding some. */
  downloadChunks(
    manifest: string,
    json: Api.DownloadInput,
    query: InPool = {},
    { into, ...options }: CallOptions & { into?: Uint8Array } = {},
  ): Promise<Uint8Array> {
    const call = { ...manifestCall(manifest, "download", query, options), json };
    return this.#connection.send(call, (reply) => (into ? readInto(into, reply) : readBytes(reply)));
  }
}
