// A page is marked with its tasks' tags. When a request has too many for one call, its pages are marked as
// having any tag until a later call has seen to them.
import { spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { find, prefetch } from "../storage/table.ts";
import { membersOf } from "../storage/writes.ts";
import { idsOn, MARK, markPage, marksKey, pageOf } from "./pages.ts";
import { tasks } from "./task.ts";
import { readText } from "./texts.ts";
import { setTimer, TIMER } from "./timers.ts";

const MOST_AT_ONCE = 5000;

let marked = 0;

function markTags(task: string, label: string): void {
  for (const tag of string.gmatch(label, "\t([^\t]+)")) {
    markPage(task, MARK.tag + tag);
    marked++;
  }
}

export function noteTags(task: string, label: string): void {
  if (marked < MOST_AT_ONCE) return markTags(task, label);
  markPage(task, MARK.anyTag);
  setTimer(TIMER.tags, pageOf(task), now);
}

export function markTagsOn(page: string): void {
  const ids = idsOn(page);
  const before = marked;
  prefetch(tasks, ids);
  for (const id of ids) {
    const task = find(tasks, id);
    if (task !== undefined) markTags(id, readText(task.label));
  }
  spend(ids.length / 4 + (marked - before) / 10);
  membersOf(marksKey(page)).set(MARK.anyTag, false);
}
