// Redis names the store that has its files by a random id, and that store has a folder of that name with a
// marker in it. So a server can tell whether its store is the one, and deployments can share a bucket.
import { randomBytes } from "node:crypto";
import { Problem } from "../protocol/problem.ts";
import type { Storage } from "./pool-packs.ts";

const MARKER_TEXT = "This folder holds the files of one Muster deployment.\n";

const markerOf = (id: string): string => `${id}/marker`;

export class StoreIdentity {
  readonly #storage: Storage;
  readonly #isOnlyServer: boolean;
  /** An id whose marker this server's store is known to have. */
  #own: string | undefined;
  #claiming: Promise<string> | undefined;
  #reported: string | undefined;

  constructor(storage: Storage, isOnlyServer: boolean) {
    this.#storage = storage;
    this.#isOnlyServer = isOnlyServer;
  }

  /** The id of the store, or undefined while no store has files. Throws if another store has them. */
  async find(): Promise<string | undefined> {
    const id = await this.#storage.catalog.storeId();
    if (id !== undefined) await this.#checkOwn(id);
    return id;
  }

  /** The same, but makes this server's store the one if none has files. */
  async claim(): Promise<string> {
    return (
      (await this.find()) ?? (this.#claiming ??= this.#claim().finally(() => (this.#claiming = undefined)))
    );
  }

  async #claim(): Promise<string> {
    const offered = this.#own ?? randomBytes(8).toString("hex");
    await this.#mark(offered);
    const id = await this.#storage.catalog.claim(offered);
    await this.#checkOwn(id);
    return id;
  }

  async #mark(id: string): Promise<void> {
    await this.#storage.objects.put(markerOf(id), Buffer.from(MARKER_TEXT));
    this.#own = id;
  }

  async #checkOwn(id: string): Promise<void> {
    const { objects, log } = this.#storage;
    if (id === this.#own) return;
    if (await objects.get(markerOf(id), 0, 1)) return void (this.#own = id);
    // Nobody else can have them, so they have been deleted.
    if (this.#isOnlyServer) return this.#mark(id);
    if (this.#reported !== id)
      log.error(
        { store: objects.label },
        "this server shares a Redis with others but not their store of files, so it refuses to move files. " +
          `Give every server the same --files. If that store is lost for good, make the file ${markerOf(id)} in this one`,
      );
    this.#reported = id;
    throw new Problem(
      "files_unavailable",
      "This server does not have the store of files that its Redis goes with: start every server with the same --files.",
    );
  }
}
