/** Dimensions in canonical form: each key with its list of values. A task's values may be expressions. */
export type Dimensions = Record<string, string[]>;

/** Other text may follow only a third part, as in 3.13.0rc1, so that 512mb, 1.5tb and 3fa9c1 are no numbers. */
const NUMBER = /^v?(\d+(?:\.\d+){2,}|\d+(?:\.\d+)?(?=$|[-+_~]))/;

/** The parts of the number that a value compares as: 15.10, v20.11.0 or the start of 6.1.0-18-amd64. */
export const dottedNumber = (text: string): number[] | undefined =>
  NUMBER.exec(text)?.[1]!.split(".").map(Number);

export function compareDotted(left: number[], right: number[]): number {
  for (let at = 0; at < Math.max(left.length, right.length); at++) {
    const difference = (left[at] ?? 0) - (right[at] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** Whether one side of an expression names a value, rather than comparing, excluding or accepting any. */
export const isLiteral = (term: string): boolean => term !== "*" && !/^[!<>]/.test(term);

/** Whether a bot's values for a key meet one need. */
export type Test = (values: string[] | undefined) => boolean;

/** A bot's values are compared far more often than they change. */
const numbersIn = new WeakMap<string[], number[][]>();

export function numbersOf(values: string[]): number[][] {
  let numbers = numbersIn.get(values);
  if (!numbers)
    numbersIn.set(values, (numbers = values.map(dottedNumber).filter((number) => number !== undefined)));
  return numbers;
}

function comparison(term: string): Test {
  const orEqual = term[1] === "=";
  const direction = term[0] === ">" ? 1 : -1;
  const bound = dottedNumber(term.slice(orEqual ? 2 : 1));
  return (values) => {
    if (!values || !bound) return false;
    for (const number of numbersOf(values)) {
      const difference = compareDotted(number, bound) * direction;
      if (difference > 0 || (orEqual && difference === 0)) return true;
    }
    return false;
  };
}

function testOfTerm(term: string): Test {
  if (isLiteral(term)) return (values) => values !== undefined && values.includes(term);
  if (term === "*") return (values) => values !== undefined && values.length > 0;
  if (term[0] !== "!") return comparison(term);
  const excluded = term.slice(1);
  return (values) => !values?.includes(excluded);
}

export function testOf(need: string): Test {
  const tests = need.split("|").map(testOfTerm);
  return tests.length === 1 ? tests[0]! : (values) => tests.some((test) => test(values));
}

/** Tells whether a bot meets every need. Its name is its `id`, kept apart so that bots can share `has`. */
export function matcherOf(needs: Dimensions): (has: Dimensions, name: string) => boolean {
  const tests = Object.entries(needs).flatMap(([key, values]) =>
    values.map((need) => ({ key, meets: testOf(need) })),
  );
  return (has, name) => {
    for (const { key, meets } of tests) if (!meets(key === "id" ? [name] : has[key])) return false;
    return true;
  };
}
