import { hasCode } from "../../client/error.ts";
import { allItems } from "../../client/paging.ts";
import type { Page } from "../../protocol/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { exitCodes } from "../process/exit-codes.ts";
import { printJson, printNotice } from "./terminal.ts";

export interface ListOptions {
  limit?: number;
  json?: boolean;
}

/** Fetches a list, up to the limit, and prints it for a script or for a person. */
export async function printList<Item>(
  noun: string,
  { limit = Infinity, json }: ListOptions,
  fetchPage: (page: { limit: number; cursor?: string }) => Promise<Page<Item>>,
  printItems: (items: Item[]) => void,
): Promise<void> {
  const items: Item[] = [];
  const pageSize = Math.min(limit + 1, LIMITS.pageItems);
  for await (const item of allItems((cursor) => fetchPage({ limit: pageSize, cursor }))) {
    if (items.push(item) > limit) break;
  }
  const hasMore = items.splice(limit).length > 0;
  if (json) printJson(items);
  else if (items.length > 0) printItems(items);
  else printNotice(`No ${noun}.`);
  if (hasMore) printNotice(`There are more than these ${limit}: raise --limit to see them.`);
}

/** Acts on each name, going on after a refusal that concerns only that name. */
export async function forEachNamed<Reply>(
  names: string[],
  json: boolean | undefined,
  act: (name: string) => Promise<Reply>,
  printReply: (reply: Reply) => void,
): Promise<void> {
  const replies: Reply[] = [];
  for (const name of names) {
    try {
      const reply = await act(name);
      replies.push(reply);
      if (!json) printReply(reply);
    } catch (error) {
      if (!hasCode(error, "not_found", "wrong_state", "invalid_request", "forbidden")) throw error;
      printNotice(error.message.includes(name) ? error.message : `${name}: ${error.message}`);
      process.exitCode = exitCodes.failure;
    }
  }
  if (json) printJson(replies);
}
