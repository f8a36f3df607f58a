// All that leading and relaying ask of Redis. The simulation has another implementation, with faults.
import { Problem } from "../protocol/index.ts";
import type { PoolKeys } from "./pool/keys.ts";

/** Only the last argument of SETRANGE may be bytes. */
export type Command = (string | Uint8Array)[];

/** The part of a pool's header that any server may look at. All of it is absent if the pool is. */
export interface Lead {
  format?: number;
  /** The random token of whoever leads. */
  token?: string;
  /** The leader raises this when it is asked whether it is there. */
  beat?: string;
  liveBots: number;
  /** About what the pool takes in a leader's memory, and in Redis. */
  heapBytes: number;
  storeBytes: number;
  /** Set by the last leader of a pool that has nothing to do. */
  resting?: string;
}

export interface Answer<Reply> {
  /** Redis's time, in milliseconds. */
  now: number;
  reply: Reply;
}

/** The memory of the Redis that holds a pool. */
export interface MemoryUse {
  used: number;
  ceiling: number | undefined;
}

export interface Link {
  readonly prefix: string;

  look(keys: PoolKeys): Promise<Lead>;
  /** Takes the lead if the header is still as it was seen, and answers with the header. */
  takeLead(keys: PoolKeys, token: string, seen: Lead): Promise<Answer<Record<string, string>> | undefined>;
  /**
   * The fence. If `token` leads, and `commit` is the number of the next commit, runs the writes; if it is that of
   * the last, skips them. Then runs the reads. Otherwise it does nothing, and answers undefined. Only a
   * migration asks for its reads `asBytes`.
   */
  call(
    keys: PoolKeys,
    token: string,
    commit: number,
    writes: Command[],
    reads: Command[],
    asBytes?: boolean,
  ): Promise<Answer<unknown[]> | undefined>;
  /** Rejects unless enough replicas hold what has been written. Call it right after the write's answer. */
  confirm(keys: PoolKeys): Promise<void>;

  /** Resolves with the number of receivers. None does not prove that the message was lost. */
  publish(channel: string, message: string): Promise<number>;
  /** Call it again to make sure that a subscription still holds. */
  subscribe(channel: string, listener: (message: string) => void): Promise<void>;
  unsubscribe(channel: string): void;

  /** One command that is outside the fence, and decides nothing about a pool. */
  send(...command: string[]): Promise<unknown>;
  readBytes(key: string, position: number, length: number): Promise<Buffer>;
  /** Names the Redis that holds a pool. */
  nodeOf(keys: PoolKeys): string;
  memory(node: string): Promise<MemoryUse>;
  close(): void;
}

/** For `catch`: Redis's errors quote their commands, so none of them is passed on. */
export function unavailable(): never {
  throw storeUnavailable();
}

export const storeUnavailable = (): Problem =>
  new Problem(
    "store_unavailable",
    "Redis did not confirm this request, which may or may not have been applied: repeat it, with the same idempotencyKey or claimId.",
  );
