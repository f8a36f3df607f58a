import { inspect, isDeepStrictEqual } from "node:util";

const show = (value: unknown) => inspect(value, { breakLength: Infinity, maxStringLength: 80 });

/** Collects the differences between what is stored and what the records imply. */
export class Findings {
  readonly all: string[] = [];

  check(holds: boolean, complaint: string) {
    if (!holds) this.all.push(complaint);
  }

  same(what: string, stored: unknown, recounted: unknown) {
    if (!isDeepStrictEqual(stored, recounted))
      this.all.push(`${what} is ${show(stored)}, but should be ${show(recounted)}`);
  }

  sameEntries<T>(what: string, stored: Map<string, T>, recounted: Map<string, T>) {
    for (const key of new Set([...stored.keys(), ...recounted.keys()])) {
      if (stored.get(key) !== recounted.get(key))
        this.same(`${what}[${show(key)}]`, stored.get(key), recounted.get(key));
    }
  }

  sameMembers(what: string, stored: Iterable<string>, recounted: Iterable<string>) {
    const [has, wanted] = [new Set(stored), new Set(recounted)];
    for (const member of wanted) if (!has.has(member)) this.all.push(`${what} lacks ${show(member)}`);
    for (const member of has) if (!wanted.has(member)) this.all.push(`${what} has a stray ${show(member)}`);
  }
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string | undefined) {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key === undefined) continue;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return groups;
}

export const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
export const idsOf = (records: { id: string }[] = []) => records.map((record) => record.id);
export const mapOf = <T, V>(items: Iterable<T>, entry: (item: T) => [string, V]) =>
  new Map(Array.from(items, entry));
