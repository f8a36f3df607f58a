export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
/** For the figures that are compared with BullMQ's. */
export const HEADLINE_ROUNDS = ROUNDS * 2 + 1;
export const ROUND_SECS = Number(process.env.BENCH_SECS ?? 2);

/** A count of tasks, bots or polls. BENCH_SCALE=0.1 shrinks them all, for a quick try. */
export const sized = (count: number): number => Math.ceil(count * Number(process.env.BENCH_SCALE ?? 1));

export function quantile(values: number[], share: number): number {
  return values.toSorted((left, right) => left - right)[
    Math.min(Math.floor(values.length * share), values.length - 1)
  ]!;
}

export const median = (values: number[]): number => quantile(values, 0.5);

/** Runs the contestants one after another, round after round, and gives each one's results. The first round only warms up. */
export async function inTurns<T>(contestants: (() => Promise<T>)[], rounds = ROUNDS): Promise<T[][]> {
  const results: T[][] = contestants.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [at, run] of contestants.entries()) {
      const result = await run();
      if (round > 0) results[at]!.push(result);
    }
  }
  return results;
}

export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export const medianOf = <T>(results: T[], pick: (result: T) => number): number => median(results.map(pick));

export const millis = (ms: number): string => `${ms.toFixed(ms < 10 ? 2 : 0)} ms`;
export const whole = (value: number): string => Math.round(value).toLocaleString("en");
export const times = (ratio: number): string => `${ratio.toFixed(2)}x`;
export const percent = (share: number): string => `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;

export const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;

export function printTable(title: string, [header, ...rows]: string[][]): void {
  console.log(
    [`\n### ${title}\n`, line(header!), line(header!.map(() => "---")), ...rows.map(line)].join("\n"),
  );
}

type Format = (value: number) => string;

/** The cells of a figure, its target, and whether it is met. */
export const atLeast = (value: number, target: number, format: Format): string[] => [
  format(value),
  `at least ${format(target)}`,
  value >= target ? "met" : "**missed**",
];
export const atMost = (value: number, target: number, format: Format): string[] => [
  format(value),
  `at most ${format(target)}`,
  value <= target ? "met" : "**missed**",
];

export const TARGET_COLUMNS = ["Figure", "Target", "Verdict"];
