// A sorted list of items that have sizes. It makes itself a tree of those only when a search meets many that do not
// fit, so a list that has no need of one pays nothing for it.
import { type Amounts, isWithin } from "./amounts.ts";
import { SizeTree } from "./size-tree.ts";
import { SortedList } from "./sorted-list.ts";

const MISFITS_TOLERATED = 8;
const SHORT = 32;

export class SizedList<T> extends SortedList<T> {
  readonly #compare: (left: T, right: T) => number;
  readonly #sizeOf: (item: T) => Amounts;
  #tree: SizeTree<T> | undefined;
  /** Changes since the tree was last of use. */
  #upkeep = 0;

  constructor(
    compare: (left: T, right: T) => number,
    sizeOf: (item: T) => Amounts,
    weigh?: (item: T) => number,
  ) {
    super(compare, weigh);
    this.#compare = compare;
    this.#sizeOf = sizeOf;
  }

  override add(item: T): void {
    super.add(item);
    this.#tree?.add(item);
  }

  override delete(item: T): void {
    super.delete(item);
    if (!this.#tree) return;
    if (this.size < SHORT / 2 || ++this.#upkeep > 4 * this.size) this.#tree = undefined;
    else this.#tree.delete(item);
  }

  /** The first item that passes the test, which none does that is not within the limit. No item is tested twice. */
  findWithin(limitOf: (() => Amounts) | undefined, test: (item: T) => boolean): T | undefined {
    if (!limitOf || this.size <= SHORT) return this.find(test);
    let limit: Amounts | undefined;
    let misfits = 0;
    const last = this.find(
      (item) =>
        test(item) ||
        (!isWithin(this.#sizeOf(item), (limit ??= limitOf())) && ++misfits === MISFITS_TOLERATED),
    );
    if (misfits < MISFITS_TOLERATED) return last;
    this.#upkeep = 0;
    this.#tree ??= new SizeTree(this, this.#compare, this.#sizeOf);
    return this.#tree.find(limit!, (item) => this.#compare(item, last!) > 0 && test(item));
  }
}
