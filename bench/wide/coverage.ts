import type { Probe } from "./probe.ts";

/** Fails unless each of the routes or commands heads a row. A `:name` or `*` stands for any part of a path. */
export function checkAllTimed({ rows }: Probe, names: string[]): void {
  const isTimed = (name: string): boolean => {
    const start = new RegExp(`^\`${name.replace(/:\w+|\*/g, "[^/?`]+")}[?\` ]`);
    return rows.some(([title]) => start.test(title!));
  };
  const missing = names.filter((name) => !isTimed(name));
  if (missing.length > 0) throw new Error(`Nothing times ${missing.join(", ")}.`);
}
