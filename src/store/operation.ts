// What waits in a channel, and how some of it is joined for the engine.
import type { Writes } from "../engine/wire/writes.ts";

/** Makes one write of several that stand next to each other, which spares the engine the fixed cost of each. */
export interface Joiner<Part, Name extends keyof Writes> {
  name: Name;
  join(parts: Part[]): Writes[Name][0];
  /** What one of the parts would have got alone. */
  pick(result: Writes[Name][1], at: number): Writes[Name][1];
}

export interface WriteOptions {
  /** Goes before submits and the like, since a lease depends on it. */
  urgent?: boolean;
  /** Roughly how many tasks it moves, and how many bytes of users' text it carries. */
  weight?: number;
  bytes?: number;
  attachment?: Buffer;
}

export interface Operation {
  name: string;
  input: unknown;
  weight: number;
  bytes: number;
  attachment?: Buffer;
  joiner?: Joiner<unknown, never>;
  /** It was refused together with others, and only one of them may be to blame. */
  goesAlone?: boolean;
  resolve(result: never): void;
  reject(error: Error): void;
}

const MOST_JOINED = 250;

/** The operations in order, in one group for each write. */
export function grouped(operations: Operation[]): Operation[][] {
  const groups: Operation[][] = [];
  let open: Operation[] | undefined;
  for (const operation of operations) {
    const joiner = operation.goesAlone ? undefined : operation.joiner;
    if (open && open[0]!.joiner === joiner && open.length < MOST_JOINED) open.push(operation);
    else {
      groups.push([operation]);
      open = joiner && groups.at(-1);
    }
  }
  return groups;
}

/** Returns whether there were several, which will now go one by one. */
export function separate(group: Operation[]): boolean {
  for (const operation of group) operation.goesAlone = true;
  return group.length > 1;
}

export function inputOf(group: Operation[]): unknown {
  const { input, joiner } = group[0]!;
  if (joiner) return joiner.join(group.map((operation) => operation.input));
  return typeof input === "function" ? input() : input;
}
