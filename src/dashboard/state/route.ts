import { Store } from "./store.ts";

export type Query = Record<string, string | undefined>;

/** What every view of a pool is given. */
export interface Place {
  pool: string;
  query: Query;
}

/** `#/pools/POOL/SECTION/ID?QUERY`. In the fragment, so that no path of the API is taken. */
export interface Route extends Place {
  section: string;
  id: string;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function readRoute(): Route {
  const [, path = "", search] = /^#\/?([^?]*)(.*)/s.exec(location.hash) ?? [];
  const [top = "", pool = "", section = "", id = ""] = path.split("/").map(decoded);
  const query = Object.fromEntries(new URLSearchParams(search));
  return { pool: pool.toLowerCase(), section: pool ? section : top, id, query };
}

export const route = new Store(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export const ALL_POOLS = "#/pools";

export function href(pool: string, section = "", id = "", query: Query = {}): string {
  const path = [pool, section, id].filter(Boolean).map(encodeURIComponent).join("/");
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return `${ALL_POOLS}/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

/** This view with other parameters, from its first page unless they name one. */
export function hrefWith(changes: Query): string {
  const { pool, section, id, query } = route.value;
  return href(pool, section, id, { ...query, cursor: undefined, ...changes });
}

/** Goes there without adding to the browser's history. */
export function replaceRoute(target: string): void {
  history.replaceState(null, "", target);
  route.set(readRoute());
}
