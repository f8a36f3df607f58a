import type { Scheduler } from "../pools/index.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Problem } from "../protocol/problem.ts";
import { Room } from "./room.ts";

export interface LoadLimits {
  parkedPolls: number;
  /** Event streams, and reads that wait for a task or its output. */
  watchers: number;
  /** Of large bodies until they are answered, and of large replies until they are taken. */
  pendingBytes: number;
  /** The same for files, which have a room of their own so that they hold up nothing else. */
  transferBytes: number;
  /** For a whole request to arrive. */
  requestMs: number;
  /** For a reader to take the next piece of a reply or an event stream. */
  slowReaderMs: number;
  /** The same, while its token is short of room. */
  crowdedReaderMs: number;
  /** For a read to get its turn, or room for its reply. */
  roomWaitMs: number;
}

export const DEFAULT_LOAD_LIMITS: LoadLimits = {
  parkedPolls: LIMITS.parkedPolls,
  watchers: LIMITS.watchers,
  pendingBytes: LIMITS.pendingBytes,
  transferBytes: 256 * 2 ** 20,
  requestMs: 60_000,
  slowReaderMs: 30_000,
  crowdedReaderMs: 2000,
  roomWaitMs: 10_000,
};

/** Reads under way whose size, up to 4 MiB, is known only afterwards. */
const LARGE_READS = 16;

const overloaded = (what: string): Problem =>
  new Problem("overloaded", `This server is at its limit of ${what}: try again shortly, or add a server.`);

export const pastShare = (): Problem =>
  new Problem(
    "overloaded",
    "This token has used up its share of the bytes waiting for Redis or for a reader on this server: try again shortly, with fewer large requests at once.",
  );

/** What this server has taken on, and the refusals that keep its memory bounded. */
export class Load {
  readonly limits: LoadLimits;
  readonly #scheduler: Scheduler;
  readonly bytes: Room;
  readonly transferBytes: Room;
  readonly largeReads = new Room(LARGE_READS);
  watchers = 0;
  closing = false;

  constructor(scheduler: Scheduler, limits: Partial<LoadLimits> = {}) {
    this.#scheduler = scheduler;
    this.limits = { ...DEFAULT_LOAD_LIMITS, ...limits };
    this.bytes = new Room(this.limits.pendingBytes);
    this.transferBytes = new Room(this.limits.transferBytes);
  }

  checkOpen(): void {
    if (this.closing)
      throw new Problem("shutting_down", "This server is shutting down: send the request again.");
  }

  checkRoomToPark(): void {
    if (this.#scheduler.parkedPolls >= this.limits.parkedPolls)
      throw overloaded(`${this.limits.parkedPolls} parked polls`);
  }

  checkRoomToWatch(): void {
    if (this.watchers >= this.limits.watchers) throw overloaded(`${this.limits.watchers} waiting readers`);
  }
}
