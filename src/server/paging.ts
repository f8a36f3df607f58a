import type { Page, PageQuery } from "../protocol/index.ts";

/** A page of a short list that is held whole. The cursor is the key of the last item sent. */
export function pageBy<T>(all: T[], keyOf: (item: T) => string, { limit, cursor = "" }: PageQuery): Page<T> {
  const rest = all
    .filter((item) => keyOf(item) > cursor)
    .sort((left, right) => (keyOf(left) < keyOf(right) ? -1 : 1));
  return { items: rest.slice(0, limit), nextCursor: rest.length > limit ? keyOf(rest[limit - 1]!) : null };
}
