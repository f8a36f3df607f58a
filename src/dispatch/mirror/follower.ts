// Keeps a mirror up with the news in each of the engine's answers, and rebuilds it when that is not enough.
import type { Known, News } from "../../engine/wire/call.ts";
import type { SnapshotPart } from "../../engine/wire/reads.ts";
import type { Channel } from "../../store/channel.ts";
import type { Mirror } from "./mirror.ts";

/** Lanes refer to queues, so queues come first. */
const PARTS: SnapshotPart[] = ["queues", "lanes", "bots"];
/** No pool was made at this time, so the engine answers with a reset. */
const DISTRUSTED = -1;

export class Follower {
  readonly known: Known = { version: 0, whole: true };
  /** How often the mirror has been started afresh. */
  #resets = 0;
  #behind = true;
  #catchingUp: Promise<void> | undefined;
  readonly #mirror: Mirror;
  readonly #channel: Channel;

  constructor(mirror: Mirror, channel: Channel) {
    this.#mirror = mirror;
    this.#channel = channel;
  }

  get poolExists(): boolean {
    return this.known.createdAt !== undefined && this.known.createdAt !== DISTRUSTED;
  }

  /** Whether the mirror held everything as of the latest answer. */
  get isCurrent(): boolean {
    return this.known.whole && !this.#behind;
  }

  /** After a failover, Redis may have lost changes that the mirror has. */
  distrust(): void {
    if (this.poolExists) this.known.createdAt = DISTRUSTED;
  }

  follow(news: News): void {
    const { known } = this;
    known.createdAt = news.createdAt;
    known.version = news.version;
    this.#behind = news.behind === true;
    if (news.reset) {
      this.#resets++;
      known.whole = news.createdAt === undefined;
      this.#mirror.clear();
    }
    if (news.changes) this.#mirror.apply(news.changes);
  }

  /** Resolves once the mirror holds everything that happened before this call. */
  async sync(): Promise<void> {
    await this.ping();
    await this.catchUp();
  }

  catchUp(): Promise<void> | undefined {
    if (this.isCurrent) return undefined;
    return (this.#catchingUp ??= this.#work().finally(() => (this.#catchingUp = undefined)));
  }

  /** Any answer brings the news, so this asks about nothing. */
  ping(): Promise<unknown> {
    return this.#channel.read("states", { tasks: [] });
  }

  async #work(): Promise<void> {
    while (!this.isCurrent) await (this.known.whole ? this.ping() : this.#rebuild());
  }

  /** Changes that happen meanwhile arrive as news, so the scan need not be of one moment. */
  async #rebuild(): Promise<void> {
    const resets = this.#resets;
    for (const part of PARTS) {
      let cursor = "0";
      do {
        const page = await this.#channel.read("snapshot", { part, cursor });
        if (this.#resets !== resets) return;
        this.#mirror.apply(page.changes);
        cursor = page.cursor;
      } while (cursor !== "0");
    }
    this.known.whole = true;
  }
}
