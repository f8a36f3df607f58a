// A migration is a series of steps. Each is one commit that writes some new records and deletes the old ones that
// they came from. So what is left to do is always what is left in the old keys, and any leader can go on with it.
import { Changes } from "../../core/changes.ts";
import type { Pool } from "../../core/pool.ts";
import type { Commits } from "../commits.ts";
import type { Command } from "../link.ts";
import type { PoolKeys } from "../pool/keys.ts";
import type { Reads } from "../pool/reads.ts";
import { addVariadic, commandsFor } from "../pool/writes.ts";

/** A leader that has yet to load its pool. */
export interface Migrator {
  readonly pool: Pool;
  readonly keys: PoolKeys;
  readonly reads: Reads;
  readonly commits: Pick<Commits, "readBytes" | "next">;
  write(...commands: Command[]): void;
  setAside(subject: string, error: unknown): void;
}

export class Step {
  readonly changes = new Changes();
  readonly commands: Command[] = [];
  readonly unlinked: string[] = [];

  add(name: string, key: string, values: string[]): void {
    addVariadic(this.commands, name, key, values);
  }
}

export class Migration {
  readonly leader: Migrator;

  constructor(leader: Migrator) {
    this.leader = leader;
  }

  /** One of the pool's keys. */
  key(name: string): string {
    return `${this.leader.keys.header}:${name}`;
  }

  async bytes<Reply>(...command: string[]): Promise<Reply> {
    return (await this.leader.commits.readBytes(command))[0] as Reply;
  }

  async binaryFields(name: string, fields: string[]): Promise<(Buffer | null)[]> {
    return fields.length === 0 ? [] : this.bytes("HMGET", this.key(name), ...fields);
  }

  /** It leaves with the next read, which sees it. The totals count what the steps so far have converted. */
  commit({ changes, commands, unlinked }: Step): void {
    const { pool, keys } = this.leader;
    const all: Command[] = [];
    addVariadic(all, "UNLINK", undefined, unlinked);
    all.push(...commandsFor(pool, keys, changes), ...commands);
    this.leader.write(...all, ["HSET", keys.header, "totals", JSON.stringify(pool.totals)]);
  }

  /** Empties an old hash, about `count` fields a step. */
  async drain(
    name: string,
    count: number,
    convert: (step: Step, fields: Map<string, Buffer>) => void | Promise<void>,
  ): Promise<void> {
    const key = this.key(name);
    // A failover spoils the cursor, so only the hash's size says when it is over.
    for (let cursor = "0"; ;) {
      const [[next, pairs], size] = (await this.leader.commits.readBytes(
        ["HSCAN", key, cursor, "COUNT", String(count)],
        ["HLEN", key],
      )) as [[Buffer, Buffer[]], number];
      if (size === 0) return;
      cursor = String(next);
      const fields = new Map<string, Buffer>();
      for (let at = 0; at < pairs.length; at += 2) fields.set(String(pairs[at]), pairs[at + 1]!);
      if (fields.size === 0) continue;
      const step = new Step();
      await convert(step, fields);
      step.add("HDEL", key, [...fields.keys()]);
      this.commit(step);
    }
  }
}
