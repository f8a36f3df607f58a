import type { Page } from "../protocol/index.ts";

/** Every item of a list, fetched a page at a time: `allItems((cursor) => client.listBots({ cursor }))`. */
export async function* allItems<Item>(
  fetchPage: (cursor: string | undefined) => Promise<Page<Item>>,
): AsyncGenerator<Item> {
  let cursor: string | undefined;
  do {
    const page = await fetchPage(cursor);
    yield* page.items;
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
}
