// The simulated Redis: its data, the two scripts of src/store/scripts.ts, and a journal to roll back by.
import type { Command, Lead } from "../../../src/store/link.ts";
import { FORMAT, type PoolKeys } from "../../../src/store/pool/keys.ts";
import { isRead, Keyspace } from "./keyspace.ts";

/** The checks of the fence. A test removes them, to show that the simulation would notice. */
export interface Fence {
  token: boolean;
  number: boolean;
}

export class Store {
  data = new Keyspace();
  /** Each entry was atomic. */
  journal: { at: number; commands: Command[] }[] = [];
  /** How much of the journal the replicas are known to have. */
  confirmed = 0;
  /** Rises whenever another Redis becomes the primary. */
  epoch = 0;
  private readonly now: () => number;
  private readonly fence: Fence;

  constructor(now: () => number, fence: Fence = { token: true, number: true }) {
    this.now = now;
    this.fence = fence;
  }

  /** Another store, with the first so many entries of this one's journal. */
  fork(length = this.journal.length) {
    const copy = new Store(this.now, this.fence);
    copy.journal = this.journal;
    copy.rollBack(length);
    return copy;
  }

  rollBack(length: number) {
    this.journal = this.journal.slice(0, length);
    this.confirmed = length;
    this.epoch++;
    this.data = new Keyspace();
    for (const { commands } of this.journal) for (const command of commands) this.data.run(command);
  }

  send(command: Command) {
    if (!isRead(command)) this.journal.push({ at: this.now(), commands: [command] });
    return this.data.run(command);
  }

  look(keys: PoolKeys): Lead {
    const { format, lead, beat, liveBots, heapBytes, storeBytes, resting } = this.header(keys);
    return {
      format: format ? Number(format) : undefined,
      token: lead,
      beat,
      liveBots: Number(liveBots ?? 0),
      heapBytes: Number(heapBytes ?? 0),
      storeBytes: Number(storeBytes ?? 0),
      resting,
    };
  }

  takeLead(keys: PoolKeys, token: string, seen: Lead) {
    const { format, lead, beat, commit } = this.header(keys);
    const fields = ["format", String(FORMAT), "lead", token, "commit", "0"];
    if (lead !== token) {
      if (format !== seen.format?.toString() || lead !== seen.token || beat !== seen.beat) return undefined;
      if (lead) fields.push(`heard ${lead}`, `${commit} ${this.now()}`);
    }
    this.write([
      ["HDEL", keys.header, "resting"],
      ["HSET", keys.header, ...fields],
    ]);
    return { now: this.now(), reply: this.header(keys) };
  }

  call(keys: PoolKeys, token: string, number: number, writes: Command[], reads: Command[]) {
    const [lead, commit] = this.data.run(["HMGET", keys.header, "lead", "commit"]) as (string | null)[];
    if (lead !== token && this.fence.token) return undefined;
    if (Number(commit) === number && this.fence.number) {
      if (writes.length > 0) this.write([["HSET", keys.header, "commit", String(number)]]);
    } else if (!this.fence.number || (writes.length > 0 && Number(commit) + 1 === number)) this.write(writes);
    else return undefined;
    return { now: this.now(), reply: reads.map((read) => this.data.run(read)) };
  }

  private header({ header }: PoolKeys): Record<string, string> {
    return Object.fromEntries((this.data.keys.get(header) as Map<string, string> | undefined) ?? []);
  }

  private write(commands: Command[]) {
    this.journal.push({ at: this.now(), commands });
    for (const command of commands) this.data.run(command);
  }
}
