import type { Page } from "../../protocol/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { searchWords } from "../../protocol/search.ts";
import type { Query } from "./route.ts";

export const ROWS = 50;
/** One search reads no more pages than this; the next page of results goes on from there. */
const MOST_PAGES = 20;

export interface Found<Item> {
  items: Item[];
  /** The parameters of the following page, if there may be one. */
  next?: Query;
}

/** A screenful of a list. `matches` is for filters that the API lacks, which are applied here. */
export async function findRows<Item>(
  fetchPage: (page: { limit: number; cursor?: string }) => Promise<Page<Item>>,
  from: Query,
  matches?: (item: Item) => boolean,
): Promise<Found<Item>> {
  const items: Item[] = [];
  let { cursor } = from;
  let skip = Number(from.skip) || 0;
  for (let pages = 0; pages < MOST_PAGES && items.length < ROWS; pages++) {
    const page = await fetchPage({ limit: matches ? LIMITS.pageItems : ROWS, cursor });
    for (const [index, item] of page.items.entries()) {
      if (index < skip || matches?.(item) === false) continue;
      if (items.length === ROWS) return { items, next: { cursor, skip: String(index) } };
      items.push(item);
    }
    if (page.nextCursor === null) return { items };
    cursor = page.nextCursor;
    skip = 0;
  }
  return { items, next: { cursor } };
}

/** Whether some of the texts hold each word that was typed. Undefined if nothing was. */
export function wordFilter(typed?: string): ((texts: string[]) => boolean) | undefined {
  const words = searchWords(typed);
  return words.length > 0 ? (texts) => words.every((isIn) => texts.some(isIn)) : undefined;
}
