import type { Some } from "../../engine/wire/reads.ts";

const AT_ONCE = 2000;

/** Reads about any number of names, in as many steps as the engine needs. */
export async function readAll<T>(names: string[], read: (some: string[]) => Promise<Some<T>>): Promise<T[]> {
  const items: T[] = [];
  for (let done = 0; done < names.length;) {
    const step = await read(names.slice(done, done + AT_ONCE));
    items.push(...step.items);
    done += step.read;
  }
  return items;
}
