import * as simulator from "../../simulator/index.ts";
import type { Figures, Report, RunFigures } from "../../simulator/index.ts";
import { formatSecs, plural } from "../printing/format.ts";
import { readInput } from "../process/input.ts";
import { printTable } from "../printing/table.ts";
import { print, printable, printJson } from "../printing/terminal.ts";
import { fetchHistory, type HistoryOptions, writeLines } from "./export.ts";
import { patchFrom } from "./pool.ts";

export interface SimulateOptions extends HistoryOptions {
  set?: string[];
  like?: string;
  add?: number;
  p95?: number;
  out?: string;
  json?: boolean;
}

const MOST_PARTS = 10;

type Row<Own> = Own & { run: string };

const percent = (share: number): string => `${(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;
const waitCell =
  (figure: keyof NonNullable<Figures["waitSecs"]>) =>
  ({ waitSecs }: Figures): string | undefined =>
    waitSecs ? formatSecs(waitSecs[figure]) : undefined;

const FIGURE_COLUMNS = {
  STARTED: ({ tasks, neverStarted }: Figures) =>
    neverStarted > 0 ? `${tasks - neverStarted} of ${tasks}` : tasks,
  "MEAN WAIT": waitCell("mean"),
  P50: waitCell("p50"),
  P95: waitCell("p95"),
  LONGEST: waitCell("longest"),
  USE: ({ use }: Figures) => percent(use),
};

function printOverall(runs: Row<RunFigures>[]): void {
  const resources = Object.keys(runs[0]!.resourceUse).map((name) => [
    `${name.toUpperCase()} USE`,
    ({ resourceUse }: RunFigures) => percent(resourceUse[name] ?? 0),
  ]);
  const preempts = runs.some(({ preemptions }) => preemptions > 0);
  printTable(runs, {
    RUN: ({ run }) => run,
    BOTS: ({ bots }) => bots,
    ...FIGURE_COLUMNS,
    ...Object.fromEntries(resources),
    ...(preempts && { PREEMPTED: ({ run, preemptions }) => (run === "recorded" ? undefined : preemptions) }),
  });
}

/** Every run has the same parts in the same order. A single part would only repeat the whole. */
function printParts<Part extends Figures>(
  title: string,
  runs: Row<RunFigures>[],
  partsOf: (run: RunFigures) => Part[],
  nameOf: (part: Part) => string,
): void {
  const parts = partsOf(runs[0]!);
  if (parts.length < 2) return;
  const rows = parts
    .slice(0, MOST_PARTS)
    .flatMap((_, at) => runs.map((each): Row<Part> => ({ ...partsOf(each)[at]!, run: each.run })));
  print("");
  printTable(rows, { [title]: nameOf, RUN: ({ run }) => run, ...FIGURE_COLUMNS });
  if (parts.length > MOST_PARTS) print(`These are the busiest of ${parts.length}; --json has them all.`);
}

function verdictOn({ like, p95Secs, isMet, add, bots }: NonNullable<Report["sizing"]>): string {
  const goal = `95% of waits within ${formatSecs(p95Secs)}`;
  if (!isMet)
    return `No number of bots like ${like} keeps ${goal}: more than ${bots} shorten no wait. The rest is for other bots, or held by a cap or a key.`;
  const change =
    add === 0 ? "as many as there were" : `${Math.abs(add)} ${add > 0 ? "more" : "fewer"} than there were`;
  return `It takes ${plural(bots, "bot")} like ${like} to keep ${goal}: ${change}.`;
}

function printReport(report: Report): void {
  const runs = (["recorded", "replayed", "changed"] as const).flatMap((run) =>
    report[run] ? { ...report[run], run } : [],
  );
  if (report.sizing) print(`${printable(verdictOn(report.sizing))}\n`);
  print(`${plural(runs[0]!.tasks, "task")} in ${formatSecs(runs[0]!.spanSecs)}.\n`);
  printOverall(runs);
  printParts(
    "QUEUE",
    runs,
    ({ queues }) => queues,
    ({ queue }) => queue || "(no needs)",
  );
  printParts(
    "OWNER",
    runs,
    ({ owners }) => owners,
    ({ owner }) => owner ?? "(none)",
  );
  print(`\nWhat this cannot know:\n${report.notes.map((note) => `- ${printable(note)}`).join("\n")}`);
}

export async function simulate(file: string | undefined, options: SimulateOptions): Promise<void> {
  const { like, add, p95: p95Secs, out, json } = options;
  const set = options.set && patchFrom(options.set);
  const lines =
    file === undefined ? await fetchHistory(options) : (await readInput(file, "a history")).split(/\r\n?|\n/);
  const { tasks, ...report } = simulator.simulate(lines, {
    set,
    like,
    add,
    p95Secs,
    withTasks: out !== undefined,
  });
  if (tasks) await writeLines(out, tasks);
  if (out !== "-") (json ? printJson : printReport)(report);
}
