// Reads of what a leader does not hold. They go through its fence, so they see every change that it has made.
import type { Task } from "../../core/tasks/task.ts";
import { textField } from "../../core/tasks/texts.ts";
import type { Command } from "../link.ts";
import type { LogName, PoolKeys } from "./keys.ts";
import { decodeTask, decodeText } from "./task-records.ts";

/** Resolves with one reply for each command. */
export type Read = (...commands: Command[]) => Promise<unknown[]>;

export type Values = (string | null)[];

/** What one call is asked for at most, so that Redis is soon free for other pools. */
export const FIELDS_AT_ONCE = 1000;
const BYTES_AT_ONCE = 2_000_000;

export function* chunksOf<Item>(items: Item[], size = FIELDS_AT_ONCE): Generator<Item[]> {
  for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
}

/** Runs of items whose sizes add up to about `most`. */
export function* chunksBySize<Item>(
  items: Item[],
  sizeOf: (item: Item) => number,
  most = BYTES_AT_ONCE,
): Generator<Item[]> {
  let [from, bytes] = [0, 0];
  for (const [at, item] of items.entries()) {
    bytes += sizeOf(item);
    if (bytes < most && at - from + 1 < FIELDS_AT_ONCE && at + 1 < items.length) continue;
    yield items.slice(from, at + 1);
    [from, bytes] = [at + 1, 0];
  }
}

export interface StoredTask {
  id: string;
  /** As the hash of requests has it. */
  request: string | null;
  progress: string | { queue: string };
}

export class Reads {
  readonly read: Read;
  readonly keys: PoolKeys;
  readonly #onUnreadable: (id: string, error: unknown) => void;

  constructor(read: Read, keys: PoolKeys, onUnreadable: (id: string, error: unknown) => void) {
    this.read = read;
    this.keys = keys;
    this.#onUnreadable = onUnreadable;
  }

  async one<Reply>(...command: string[]): Promise<Reply> {
    return (await this.read(command))[0] as Reply;
  }

  async fields(key: string, names: string[]): Promise<Values> {
    const values: Values = [];
    for (const some of chunksOf(names)) values.push(...(await this.one<Values>("HMGET", key, ...some)));
    return values;
  }

  /** Long texts by their fields, given with their lengths. */
  async texts(wanted: [field: string, length: number][]): Promise<Map<string, string>> {
    const texts = new Map<string, string>();
    for (const some of chunksBySize(wanted, ([, length]) => length)) {
      const values = await this.fields(
        this.keys.texts,
        some.map(([field]) => field),
      );
      values.forEach((text, at) => text === null || texts.set(some[at]![0], text));
    }
    return texts;
  }

  /** Decodes tasks in order, and reads long requests as it comes to them. Any that were erased are left out. */
  async *decode(stored: StoredTask[]): AsyncGenerator<Task[]> {
    const longLength = ({ request }: StoredTask): number =>
      request?.[0] === "#" ? (decodeText(request) as number) : 0;
    for (const some of chunksBySize(stored, longLength)) {
      const long = await this.texts(
        some.filter(longLength).map((each) => [textField(each.id, "request"), longLength(each)]),
      );
      const tasks: Task[] = [];
      for (const each of some) {
        const request = longLength(each) ? long.get(textField(each.id, "request")) : each.request;
        try {
          if (request) tasks.push(decodeTask(each.id, request, each.progress));
        } catch (error) {
          this.#onUnreadable(each.id, error);
        }
      }
      yield tasks;
    }
  }

  /** Those of these tasks that have ended and are kept, in order. */
  async *endedTasks(ids: string[]): AsyncGenerator<Task[]> {
    const { endings, requests } = this.keys;
    for (const some of chunksOf(ids)) {
      const [ends, asked] = (await this.read(["HMGET", endings, ...some], ["HMGET", requests, ...some])) as [
        Values,
        Values,
      ];
      yield* this.decode(
        some.flatMap((id, at) => (ends[at] ? { id, request: asked[at]!, progress: ends[at] } : [])),
      );
    }
  }

  /** Entries of a log, each with the count of all items up to its last. */
  async log<Item>(
    command: "XRANGE" | "XREVRANGE",
    name: LogName,
    ...range: string[]
  ): Promise<[last: number, items: Item[]][]> {
    const entries = await this.one<[id: string, [string, string]][]>(command, this.keys.log(name), ...range);
    return entries.map(([id, [, items]]) => [parseInt(id), JSON.parse(items) as Item[]]);
  }
}
