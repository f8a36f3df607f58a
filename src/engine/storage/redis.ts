// A typed layer over redis.call, which answers `false` for what is missing and cannot take long lists.

const MOST_ARGUMENTS = 4000;

export type Argument = string | number;

export function text(command: string, key: string, argument: Argument): string | undefined {
  const reply = redis.call(command, key, argument) as string | false;
  return reply === false ? undefined : reply;
}

export function count(...command: Argument[]): number {
  return redis.call(...command) as number;
}

export function list(...command: Argument[]): string[] {
  return redis.call(...command) as string[];
}

/** Runs a variadic command over any number of arguments, or of pairs. */
export function writeAll(command: string, key: string, values: Argument[]): void {
  const length = values.length;
  for (const first of $range(1, length, MOST_ARGUMENTS)) {
    const last = first + MOST_ARGUMENTS - 1;
    redis.call(command, key, ...unpack(values, first, last < length ? last : length));
  }
}

/** Runs HMGET over any number of names, and notes each answer. */
export function readAll(key: string, names: string[], into: LuaMap<string, string | false>): void {
  for (const first of $range(1, names.length, MOST_ARGUMENTS)) {
    const last = Math.min(first + MOST_ARGUMENTS - 1, names.length);
    const replies = redis.call("HMGET", key, ...unpack(names, first, last)) as (string | false)[];
    for (const at of $range(first, last)) into.set(names[at - 1]!, replies[at - first]!);
  }
}

/** One step through a hash: the next cursor, which is "0" at the end, and the names found. */
export function scan(key: string, cursor: string): { cursor: string; names: string[] } {
  const [next, pairs] = redis.call("HSCAN", key, cursor, "COUNT", 300) as [string, string[]];
  const names: string[] = [];
  for (const at of $range(1, pairs.length, 2)) names.push(pairs[at - 1]!);
  return { cursor: next, names };
}
