// Tasks are numbered in pages. For each page a set holds the marks (states, queues, bots and tags) that its
// tasks have had, so that a search skips most pages, at far less cost than an index entry for each task.
import { keyPrefix, now } from "../storage/call.ts";
import { defineTable, find, remove, save } from "../storage/table.ts";
import { deleteKey, membersOf, scoresOf } from "../storage/writes.ts";
import { pool } from "./pool.ts";
import { clearTimer, setTimerBy, TIMER } from "./timers.ts";

export const PAGE_SIZE = 128;
/** What other marks begin with. A state's mark is its name. */
export const MARK = { queue: "Q", bot: "B", tag: "T", anyTag: "*" } as const;

/** Page names, sorted as text. */
export const pagesKey = `${keyPrefix}pages`;
const erasedCounts = defineTable<number>("erased");

interface OpenPage {
  name: string;
  /** The marks that this call adds. */
  marks: LuaMap<string, boolean>;
}

const openPages = new LuaMap<string, OpenPage>();
let lastTask = "";
let lastPage: OpenPage;
let pageName: string | undefined;

/** Pages are named for the time, so an id is not used again even by a pool that was deleted and remade. */
export function newTaskId(): string {
  if (pool.page === 0 || pool.onPage === PAGE_SIZE) {
    pool.page = Math.max(pool.page + 1, now);
    pool.onPage = 0;
    pageName = string.format("%011x", pool.page);
    scoresOf(pagesKey).set(pageName, 0);
  }
  pageName ??= string.format("%011x", pool.page);
  pool.onPage++;
  return pageName + string.format("%02x", pool.onPage - 1);
}

export function pageOf(task: string): string {
  return string.sub(task, 1, -3);
}

/** Every id that a page can hold, newest first. */
export function idsOn(page: string): string[] {
  const ids: string[] = [];
  for (const slot of $range(PAGE_SIZE - 1, 0, -1)) ids.push(string.format("%s%02x", page, slot));
  return ids;
}

export function marksKey(page: string): string {
  return `${keyPrefix}page:${page}`;
}

function openPageOf(task: string): OpenPage {
  if (task === lastTask) return lastPage;
  const name = pageOf(task);
  lastTask = task;
  lastPage = openPages.get(name) ?? open(name);
  return lastPage;
}

function open(name: string): OpenPage {
  const page = { name, marks: membersOf(marksKey(name)) };
  openPages.set(name, page);
  return page;
}

export function markPage(task: string, mark: string): void {
  openPageOf(task).marks.set(mark, true);
}

/** Most tasks start long before their deadline, so a page of new ones shares one timer. */
export function checkPageBy(task: string, time: number): void {
  setTimerBy(TIMER.page, openPageOf(task).name, time);
}

/** A page goes with the last of its tasks. */
export function countErased(task: string): void {
  const page = pageOf(task);
  const erased = (find(erasedCounts, page) ?? 0) + 1;
  if (erased < PAGE_SIZE) return save(erasedCounts, page, erased);
  remove(erasedCounts, page);
  scoresOf(pagesKey).set(page, false);
  deleteKey(marksKey(page));
  clearTimer(TIMER.page, page);
}
