export type Random = ReturnType<typeof seededRandom>;

/** The same seed gives the same choices. The processes' timing still differs from run to run. */
export function seededRandom(seed: number) {
  let state = seed >>> 0;
  const fraction = () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(fraction() * (most - least + 1));
  return {
    between,
    chance: (probability: number) => fraction() < probability,
    pick: <T>(items: readonly T[]) => items[between(0, items.length - 1)]!,
    shuffled: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, rank: fraction() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
    /** A stream of its own, so that one user's pace does not change another's choices. */
    fork: (): Random => seededRandom(between(0, 2 ** 31) ^ 0x9e3779b9),
  };
}
