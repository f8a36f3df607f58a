// Finds the first item whose size is within a limit, without looking at each that is not. Items of like size are
// neighbours, and each branch knows its first item and the least of each amount below it.
import { type Amounts, everyPair, isWithin, leastOfEach } from "./amounts.ts";

interface Leaf<T> {
  first: T;
  least: Amounts;
  count: number;
  /** Its size on a logarithmic scale, so that cores and bytes weigh alike. */
  point: Amounts;
  serial: number;
  left?: undefined;
}

interface Branch<T> {
  first: T;
  least: Amounts;
  count: number;
  left: Node<T>;
  right: Node<T>;
  /** No leaf on the right comes before this one, and all on the left do. */
  divide: Leaf<T>;
}

type Node<T> = Leaf<T> | Branch<T>;

/** Z-order: by the amount that differs in the highest bit. */
function compareLeaves<T>(left: Leaf<T>, right: Leaf<T>): number {
  let zeros = 32;
  let order = left.serial - right.serial;
  everyPair(left.point, right.point, (own, other) => {
    if (Math.clz32(own ^ other) >= zeros) return true;
    zeros = Math.clz32(own ^ other);
    order = own - other;
    return true;
  });
  return order;
}

function leavesOf<T>(node: Node<T>, leaves: Leaf<T>[] = []): Leaf<T>[] {
  if (node.left) return leavesOf(node.right, leavesOf(node.left, leaves));
  leaves.push(node);
  return leaves;
}

/** An item's order must not change while it is in the tree, which must never be empty. */
export class SizeTree<T> {
  readonly #compare: (left: T, right: T) => number;
  readonly #sizeOf: (item: T) => Amounts;
  readonly #leaves = new Map<T, Leaf<T>>();
  #root: Node<T>;
  #serial = 0;

  constructor(items: Iterable<T>, compare: (left: T, right: T) => number, sizeOf: (item: T) => Amounts) {
    this.#compare = compare;
    this.#sizeOf = sizeOf;
    this.#root = this.#build(Array.from(items, (item) => this.#newLeaf(item)).sort(compareLeaves));
  }

  add(item: T): void {
    this.#root = this.#with(this.#root, this.#newLeaf(item));
  }

  delete(item: T): void {
    this.#root = this.#without(this.#root, this.#leaves.get(item)!)!;
    this.#leaves.delete(item);
  }

  /** The first item within the limit that passes the test. Once one has passed, only earlier ones are tested. */
  find(limit: Amounts, test: (item: T) => boolean): T | undefined {
    let found: T | undefined;
    const visit = (node: Node<T>): void => {
      if (found !== undefined && this.#compare(node.first, found) >= 0) return;
      if (!isWithin(node.least, limit)) return;
      if (node.left) {
        const isLeftFirst = node.left.first === node.first;
        visit(isLeftFirst ? node.left : node.right);
        visit(isLeftFirst ? node.right : node.left);
      } else if (test(node.first)) found = node.first;
    };
    visit(this.#root);
    return found;
  }

  #newLeaf(item: T): Leaf<T> {
    const least = this.#sizeOf(item);
    const point: Amounts = least.map(([name, amount]) => [
      name,
      (Math.log2(Math.abs(amount) + 1) * 2 ** 20) | 0,
    ]);
    const leaf = { first: item, least, count: 1, point, serial: ++this.#serial };
    this.#leaves.set(item, leaf);
    return leaf;
  }

  #with(node: Node<T>, leaf: Leaf<T>): Node<T> {
    if (!node.left) return this.#build(compareLeaves(leaf, node) < 0 ? [leaf, node] : [node, leaf]);
    return compareLeaves(leaf, node.divide) < 0
      ? this.#balanced(this.#with(node.left, leaf), node.right, node.divide)
      : this.#balanced(node.left, this.#with(node.right, leaf), node.divide);
  }

  #without(node: Node<T>, leaf: Leaf<T>): Node<T> | undefined {
    if (!node.left) return undefined;
    const isLeft = compareLeaves(leaf, node.divide) < 0;
    const left = isLeft ? this.#without(node.left, leaf) : node.left;
    const right = isLeft ? node.right : this.#without(node.right, leaf);
    return left && right ? this.#balanced(left, right, node.divide) : (left ?? right);
  }

  #balanced(left: Node<T>, right: Node<T>, divide: Leaf<T>): Node<T> {
    const isLopsided = Math.max(left.count, right.count) > 3 * Math.min(left.count, right.count) + 4;
    return isLopsided ? this.#build(leavesOf(right, leavesOf(left))) : this.#join(left, right, divide);
  }

  #build(leaves: Leaf<T>[], from = 0, to = leaves.length): Node<T> {
    if (to - from === 1) return leaves[from]!;
    const middle = (from + to) >> 1;
    return this.#join(this.#build(leaves, from, middle), this.#build(leaves, middle, to), leaves[middle]!);
  }

  #join(left: Node<T>, right: Node<T>, divide: Leaf<T>): Branch<T> {
    const first = this.#compare(left.first, right.first) < 0 ? left.first : right.first;
    return {
      first,
      least: leastOfEach(left.least, right.least),
      count: left.count + right.count,
      left,
      right,
      divide,
    };
  }
}
