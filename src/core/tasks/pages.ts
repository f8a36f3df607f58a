// Tasks are numbered in pages of 256. A page holds its unfinished tasks, with one timer for them all, and
// counts its ended ones. So a task needs no entry of its own in any table or timer.
import { placeAfter } from "../collections/sorted-list.ts";
import type { Pool } from "../pool.ts";
import { Timer } from "../timers.ts";
import type { Task } from "./task.ts";

const PAGE_SIZE = 256;
const NAME_LENGTH = 11;
const SLOT_NAMES = Array.from({ length: PAGE_SIZE }, (_, slot) => slot.toString(16).padStart(2, "0"));

const hexDigit = (code: number): number => (code & 15) + (code >> 6) * 9;
const slotOf = (id: string): number =>
  hexDigit(id.charCodeAt(NAME_LENGTH)) * 16 + hexDigit(id.charCodeAt(NAME_LENGTH + 1));

export const pageNameOf = (id: string): string => id.slice(0, NAME_LENGTH);

/** Every id that a page can hold, newest first. */
export const idsOn = (page: Page): string[] => SLOT_NAMES.map((slot) => page.name + slot).reverse();

export class Page {
  readonly name: string;
  readonly timer: Timer;
  /** The unfinished ones, by slot. */
  tasks: (Task | undefined)[] = [];
  unfinished = 0;
  ended = 0;
  /** When its timer last fired. */
  checkedAt = 0;

  constructor(name: string, check: (page: Page) => void) {
    this.name = name;
    this.timer = new Timer(`page ${name}`, () => check(this));
  }

  get isEmpty(): boolean {
    return this.unfinished + this.ended === 0;
  }
}

export class Pages {
  /** No new page gets a lower number. The leader keeps it at the real time, so that no id is given twice. */
  floor = 0;
  readonly #pool: Pool;
  readonly #check: (page: Page) => void;
  readonly #byName = new Map<string, Page>();
  /** Oldest first. Made when it is asked for. */
  #inOrder: Page[] | undefined;
  /** A leader never goes on with another's page: Redis may have lost tasks that were on it. */
  #open: Page | undefined;
  #nextSlot = PAGE_SIZE;

  constructor(pool: Pool, check: (page: Page) => void) {
    this.#pool = pool;
    this.#check = check;
  }

  get size(): number {
    return this.#byName.size;
  }

  find(id: string): Task | undefined {
    return this.#byName.get(pageNameOf(id))?.tasks[slotOf(id)];
  }

  /** Whether the task may be among the ended ones in Redis. */
  mayHaveEnded(id: string): boolean {
    return (this.#byName.get(pageNameOf(id))?.ended ?? 0) > 0;
  }

  /** Up to `most` pages, newest first, from the one of this name or else from the newest. */
  from(name: string | undefined, most: number): Page[] {
    const pages = (this.#inOrder ??= [...this.#byName.keys()].sort().map((each) => this.#byName.get(each)!));
    const end = name === undefined ? pages.length : placeAfter(pages, (page) => page.name <= name);
    return pages.slice(Math.max(end - most, 0), end).reverse();
  }

  /** Gives a new task its id. */
  add(task: Task): void {
    if (this.#nextSlot === PAGE_SIZE) this.#turn();
    task.id = this.#open!.name + SLOT_NAMES[this.#nextSlot]!;
    this.#place(task, this.#open!, this.#nextSlot++);
  }

  restore(task: Task): void {
    this.#place(task, this.#named(pageNameOf(task.id)), slotOf(task.id));
  }

  restoreEnded(name: string, count: number): void {
    this.#named(name).ended = count;
  }

  countEnded(task: Task): void {
    const page = task.page!;
    task.page = page.tasks[slotOf(task.id)] = undefined;
    if (--page.unfinished === 0) {
      page.tasks = [];
      this.#pool.timers.clear(page.timer);
    }
    page.ended++;
  }

  countErased(task: Task): void {
    const page = this.#byName.get(pageNameOf(task.id))!;
    page.ended--;
    this.#dropIfEmpty(page);
  }

  /** How many ended tasks a page has, for the store to write. */
  endedOn(name: string): number {
    return this.#byName.get(name)?.ended ?? 0;
  }

  #place(task: Task, page: Page, slot: number): void {
    task.page = page;
    page.tasks[slot] = task;
    page.unfinished++;
  }

  #turn(): void {
    const { totals } = this.#pool;
    const full = this.#open;
    totals.page = Math.max(totals.page + 1, this.floor);
    this.#open = this.#named(totals.page.toString(16).padStart(NAME_LENGTH, "0"));
    this.#nextSlot = 0;
    if (full) this.#dropIfEmpty(full);
  }

  #named(name: string): Page {
    let page = this.#byName.get(name);
    if (!page) {
      this.#byName.set(name, (page = new Page(name, this.#check)));
      // Only a load adds pages out of order, and nobody lists them until it is over.
      this.#inOrder?.push(page);
    }
    return page;
  }

  #dropIfEmpty(page: Page): void {
    if (!page.isEmpty || page === this.#open) return;
    this.#byName.delete(page.name);
    this.#inOrder = undefined;
  }
}
