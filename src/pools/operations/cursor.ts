import { LIMITS, type Page, type PageQuery, Problem } from "../../protocol/index.ts";

export function checkCursor(cursor: string | undefined, form: RegExp, name = "cursor"): string | undefined {
  if (cursor === undefined || form.test(cursor)) return cursor;
  throw new Problem(
    "invalid_request",
    `${name} ${JSON.stringify(cursor.slice(0, 64))} is not one that this list gave: leave it out to start again.`,
  );
}

/** The first `count` keys after one, in order. To sort all of 100,000 would stall the server. */
function firstAfter(keys: string[], after: string, count: number): string[] {
  let first: string[] = [];
  let last: string | undefined;
  for (const key of keys) {
    if (key <= after || (last !== undefined && key > last) || first.push(key) < 2 * count) continue;
    first = first.sort().slice(0, count);
    last = first.at(-1);
  }
  return first.sort().slice(0, count);
}

const cursorAt = (key: string): string => `k${Buffer.from(key).toString("base64url")}`;

/** A page of keys that are all at hand, in order. The cursor is the last key sent, in a form safe for a URL. */
export function pageOfKeys(keys: string[], { limit, cursor }: PageQuery): Page<string> {
  const after = Buffer.from(checkCursor(cursor, /^k[\w-]+$/)?.slice(1) ?? "", "base64url").toString();
  const rest = firstAfter(keys, after, limit + 1);
  const items = rest.slice(0, limit);
  return {
    items,
    nextCursor: rest.length > limit ? cursorAt(items.at(-1)!) : null,
  };
}

/** As many of the items as make a page of about the size of a request: at least one. */
export async function withinPageBytes<Item, Shown>(
  items: Item[],
  show: (item: Item) => Shown | Promise<Shown>,
): Promise<Shown[]> {
  const shown: Shown[] = [];
  for (let bytes = 0; bytes < LIMITS.bodyBytes && shown.length < items.length;) {
    shown.push(await show(items[shown.length]!));
    bytes += JSON.stringify(shown.at(-1)).length;
  }
  return shown;
}

/** The page of things that have these keys. It ends early if they are large. */
export async function pageOf<Shown>(
  keys: string[],
  query: PageQuery,
  show: (key: string) => Shown | Promise<Shown>,
): Promise<Page<Shown>> {
  const page = pageOfKeys(keys, query);
  const items = await withinPageBytes(page.items, show);
  return {
    items,
    nextCursor: items.length < page.items.length ? cursorAt(page.items[items.length - 1]!) : page.nextCursor,
  };
}
