// This file imports nothing, so that the CLI starts fast.

const UNITS: [secs: number, ...names: string[]][] = [
  [0.001, "ms"],
  [1, "s", "sec", "secs", "second", "seconds"],
  [60, "m", "min", "mins", "minute", "minutes"],
  [3600, "h", "hr", "hrs", "hour", "hours"],
  [86_400, "d", "day", "days"],
  [604_800, "w", "week", "weeks"],
];
const UNIT_SECS = new Map(UNITS.flatMap(([secs, ...names]) => names.map((name) => [name, secs])));

const SECONDS = /^(?:\d+(?:\.\d+)?|\.\d+)$/;
const PART = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/gy;

export const DURATION_FORMS = "seconds, or a time such as 90s, 10m, 1h30m or 30d";

/** The seconds in `90`, `10m` or `1h30m`, or undefined for any other text. */
export function parseDuration(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  if (SECONDS.test(text)) return Number(text);
  let secs = 0;
  let charsRead = 0;
  let lastUnit = Infinity;
  for (const [part, count, name] of text.matchAll(PART)) {
    const unit = UNIT_SECS.get(name!);
    // Units must shrink, since 1m30m is a slip for 1h30m or for 1m30s.
    if (unit === undefined || unit >= lastUnit) return undefined;
    secs += Number(count) * unit;
    charsRead += part.length;
    lastUnit = unit;
  }
  // Rounded, so that 1.1h is the very same request as 3960.
  return charsRead > 0 && charsRead === text.length ? Number(secs.toPrecision(15)) : undefined;
}
