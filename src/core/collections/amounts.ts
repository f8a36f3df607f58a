/** Amounts by name, in the order of their names. One that is left out is 0. */
export type Amounts = readonly (readonly [name: string, amount: number])[];

/** Whether the test holds for the two amounts of every name that either has. */
export function everyPair(
  left: Amounts,
  right: Amounts,
  test: (left: number, right: number, name: string) => boolean,
): boolean {
  for (let l = 0, r = 0; l < left.length || r < right.length;) {
    const own = l < left.length ? left[l] : undefined;
    const other = r < right.length ? right[r] : undefined;
    const order = !own ? 1 : !other ? -1 : own[0] === other[0] ? 0 : own[0] < other[0] ? -1 : 1;
    if (order <= 0) l++;
    if (order >= 0) r++;
    if (!test(order <= 0 ? own![1] : 0, order >= 0 ? other![1] : 0, (order <= 0 ? own! : other!)[0]))
      return false;
  }
  return true;
}

const isAtMost = (left: number, right: number): boolean => left <= right;

export const isWithin = (amounts: Amounts, limit: Amounts): boolean => everyPair(amounts, limit, isAtMost);

export function leastOfEach(left: Amounts, right: Amounts): Amounts {
  if (isWithin(left, right)) return left;
  if (isWithin(right, left)) return right;
  const least: [string, number][] = [];
  everyPair(left, right, (own, other, name) => {
    if (Math.min(own, other) !== 0) least.push([name, Math.min(own, other)]);
    return true;
  });
  return least;
}

export const negated = (amounts: Amounts): Amounts => amounts.map(([name, amount]) => [name, -amount]);

export function addTo(sums: Map<string, number>, amounts: Amounts, times: number): void {
  for (const [name, amount] of amounts) {
    const sum = (sums.get(name) ?? 0) + amount * times;
    if (sum === 0) sums.delete(name);
    else sums.set(name, sum);
  }
}
