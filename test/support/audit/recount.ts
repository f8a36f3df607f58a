// What the checks share: the pool's tasks and records, and what has been found wrong.
import { isDeepStrictEqual } from "node:util";
import type { Table } from "../../../src/core/changes.ts";
import { Pool } from "../../../src/core/pool.ts";
import type { Task } from "../../../src/core/tasks/task.ts";
import { textField } from "../../../src/core/tasks/texts.ts";
import { DEFAULT_POOL_SETTINGS } from "../../../src/protocol/index.ts";
import type { PoolKeys } from "../../../src/store/pool/keys.ts";
import { decodeTask } from "../../../src/store/pool/task-records.ts";
import type { StoredPool } from "./stored-pool.ts";

export const sum = <Item>(items: Item[], amountOf: (item: Item) => number) =>
  items.reduce((total, item) => total + amountOf(item), 0);

export class Recount {
  readonly findings: string[] = [];
  readonly stored: StoredPool;
  readonly keys: PoolKeys;
  /** It has the stored settings and totals, and nothing else. */
  readonly pool: Pool;
  readonly byId = new Map<string, Task>();
  readonly tasks: Task[];
  readonly ended: Task[];
  readonly unfinished: Task[];

  constructor(stored: StoredPool, keys: PoolKeys) {
    this.stored = stored;
    this.keys = keys;
    const header = stored.hash(keys.header);
    const settings = { ...DEFAULT_POOL_SETTINGS, ...JSON.parse(header.get("settings") ?? "{}") };
    this.pool = new Pool("audited", settings, JSON.parse(header.get("totals")!), 0);
    this.#readTasks();
    this.tasks = [...this.byId.values()];
    this.ended = this.tasks.filter(({ endedAt }) => endedAt !== undefined);
    this.unfinished = this.tasks.filter(({ endedAt }) => endedAt === undefined);
  }

  records<Value>(table: Table) {
    const all = [...this.stored.hash(this.keys.records)].filter(([name]) => name.startsWith(`${table} `));
    return new Map(all.map(([name, text]) => [name.slice(table.length + 1), JSON.parse(text) as Value]));
  }

  check(holds: unknown, complaint: string) {
    if (!holds) this.findings.push(complaint);
  }

  equal(what: string, found: unknown, right: unknown) {
    if (!isDeepStrictEqual(found, right))
      this.findings.push(`${what} is ${JSON.stringify(found)}, but should be ${JSON.stringify(right)}`);
  }

  sameEntries(what: string, found: Map<string, unknown>, right: Map<string, unknown>) {
    for (const name of new Set([...found.keys(), ...right.keys()]))
      this.equal(`${what}[${name}]`, found.get(name), right.get(name));
  }

  sameMembers(what: string, found: Iterable<string>, right: Iterable<string>) {
    const [has, needs] = [new Set(found), new Set(right)];
    for (const member of needs) this.check(has.has(member), `${what} lacks ${member}`);
    for (const member of has) this.check(needs.has(member), `${what} should not have ${member}`);
  }

  #readTasks() {
    const { stored, keys } = this;
    const [requests, progress, endings] = [keys.requests, keys.progress, keys.endings].map(stored.hash);
    const places = new Map<string, { queue: string }>();
    for (const queue of this.records("queue").keys())
      for (const id of stored.scores(keys.queue(queue)).keys()) places.set(id, { queue });
    for (const id of [...progress!.keys(), ...endings!.keys()])
      this.check(requests!.has(id), `${id} has no request`);
    for (const [id, short] of requests!) {
      const request = short[0] === "#" ? stored.hash(keys.texts).get(textField(id, "request")) : short;
      const rest = progress!.get(id) ?? endings!.get(id) ?? places.get(id);
      this.check(request, `the long request of ${id} is missing`);
      this.check(rest, `${id} has no progress, and is in no queue`);
      if (!request || !rest) continue;
      const task = decodeTask(id, request, rest);
      this.equal(`whether ${id} has an ending`, endings!.has(id), task.endedAt !== undefined);
      this.byId.set(id, task);
    }
  }
}
