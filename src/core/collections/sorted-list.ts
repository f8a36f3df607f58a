// A list that stays in order. It is kept in short chunks, so a change costs about the same at any length.

const LONGEST_CHUNK = 128;

interface Chunk<T> {
  items: T[];
  /** The least weight among its items, once that has been asked for. */
  least: number | undefined;
}

/** In a list that begins with the items for which the test holds, the place after those. */
export function placeAfter<T>(items: T[], isBefore: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** No two items may compare as equal, and an item's order and weight must not change while it is listed. */
export class SortedList<T> {
  size = 0;
  readonly #chunks: Chunk<T>[] = [];
  readonly #compare: (left: T, right: T) => number;
  readonly #weigh: (item: T) => number;

  constructor(compare: (left: T, right: T) => number, weigh: (item: T) => number = weightless) {
    this.#compare = compare;
    this.#weigh = weigh;
  }

  get first(): T | undefined {
    return this.size === 0 ? undefined : this.#chunks[0]!.items[0];
  }

  get leastWeight(): number {
    let least = Infinity;
    for (const chunk of this.#chunks) least = Math.min(least, this.#leastIn(chunk));
    return least;
  }

  add(item: T): void {
    const chunks = this.#chunks;
    if (this.size++ === 0) return void chunks.push({ items: [item], least: undefined });
    const at = this.#chunkFor(item);
    const chunk = chunks[at]!;
    const { items } = chunk;
    if (this.#compare(items[items.length - 1]!, item) < 0) items.push(item);
    else items.splice(this.#placeIn(items, item), 0, item);
    chunk.least = undefined;
    if (items.length <= LONGEST_CHUNK) return;
    chunk.items = items.slice(0, LONGEST_CHUNK / 2);
    chunks.splice(at + 1, 0, { items: items.slice(LONGEST_CHUNK / 2), least: undefined });
  }

  /** The item must be in the list. */
  delete(item: T): void {
    const isFirst = item === this.first;
    const at = isFirst ? 0 : this.#chunkFor(item);
    const chunk = this.#chunks[at]!;
    const place = isFirst ? 0 : this.#placeIn(chunk.items, item);
    if (chunk.items[place] !== item) throw new Error("An item is not in its place in a sorted list.");
    if (isFirst) chunk.items.shift();
    else chunk.items.splice(place, 1);
    chunk.least = undefined;
    this.size--;
    if (chunk.items.length === 0) this.#chunks.splice(at, 1);
  }

  /** The first item that passes the test. Whole chunks of items heavier than `heaviest` are passed over. */
  find(test: (item: T) => boolean, heaviest = Infinity): T | undefined {
    const maySkip = heaviest !== Infinity && this.size > 1;
    for (const chunk of this.#chunks) {
      if (maySkip && chunk.least !== undefined && chunk.least > heaviest) continue;
      for (const item of chunk.items) if (test(item)) return item;
      if (maySkip) this.#leastIn(chunk);
    }
    return undefined;
  }

  /** How many items there are at the start for which the test holds. */
  countWhile(isBefore: (item: T) => boolean): number {
    const whole = placeAfter(this.#chunks, ({ items }) => isBefore(items[items.length - 1]!));
    let count = placeAfter(this.#chunks[whole]?.items ?? [], isBefore);
    for (let at = 0; at < whole; at++) count += this.#chunks[at]!.items.length;
    return count;
  }

  *[Symbol.iterator](): Generator<T> {
    for (const { items } of this.#chunks) yield* items;
  }

  #leastIn(chunk: Chunk<T>): number {
    return (chunk.least ??= chunk.items.reduce(
      (least, item) => Math.min(least, this.#weigh(item)),
      Infinity,
    ));
  }

  /** The last chunk that does not begin after the item. */
  #chunkFor(item: T): number {
    let [low, high] = [0, this.#chunks.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.#compare(this.#chunks[middle]!.items[0]!, item) <= 0) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  #placeIn(items: T[], item: T): number {
    let [low, high] = [0, items.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#compare(items[middle]!, item) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function weightless(): number {
  return 0;
}

export const compareText = (left: string, right: string): number =>
  left < right ? -1 : left > right ? 1 : 0;
