// Near Redis's ceiling the engine stops taking more, while bots go on draining what it holds.

export interface Memory {
  used: number;
  ceiling?: number;
}

const TRIM_FROM = 0.85;
const REFUSE_FROM = 0.9;

let measured: Memory | undefined;

export function memory(): Memory {
  if (measured === undefined) {
    const info = redis.call("INFO", "memory") as string;
    // A plain search first, since a pattern is slow to try at each place.
    const read = (field: string): number =>
      tonumber(string.match(info, "%d+", string.find(info, `\n${field}:`, 1, true) ?? info.length)) ?? 0;
    const ceiling = read("maxmemory");
    measured = {
      used: read("used_memory") - read("mem_not_counted_for_evict"),
      ceiling: ceiling === 0 ? undefined : ceiling,
    };
  }
  return measured;
}

function isAbove(share: number): boolean {
  const { used, ceiling } = memory();
  return ceiling !== undefined && used > ceiling * share;
}

export function isMemoryTight(): boolean {
  return isAbove(TRIM_FROM);
}

export function isMemoryFull(): boolean {
  return isAbove(REFUSE_FROM);
}
