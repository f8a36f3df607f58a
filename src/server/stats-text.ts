import widthOf from "string-width";
import type { Dimensions, PoolStats } from "../protocol/index.ts";

type Cell = string | number | null | undefined;
type Columns<Row> = Record<string, (row: Row) => Cell>;

function table<Row>(rows: Row[], columns: Columns<Row>): string {
  const lines = Array.from({ length: rows.length + 1 }, (): string[] => []);
  const last = Object.keys(columns).at(-1);
  for (const [heading, cellOf] of Object.entries(columns)) {
    const cells = rows.map(cellOf);
    const texts = [heading, ...cells.map((cell) => String(cell ?? "-"))];
    const isText = cells.some((cell) => typeof cell === "string");
    // Text at the end of a line needs no padding, and needs can be too long to measure quickly.
    const widths = texts.map((text) => (isText && heading === last ? 0 : widthOf(text)));
    const widest = widths.reduce((most, width) => Math.max(most, width));
    texts.forEach((text, at) => {
      const padding = " ".repeat(widest - widths[at]!);
      lines[at]!.push(isText ? text + padding : padding + text);
    });
  }
  return lines.map((line) => `${line.join("  ").trimEnd()}\n`).join("");
}

const tenths = (secs: number | null | undefined): Cell => secs && Math.round(secs * 10) / 10;

const needsText = (needs: Dimensions): string =>
  Object.entries(needs)
    .map(([key, values]) => `${key}=${values.join(",")}`)
    .join(" ") || "(any bot)";

const countColumns = <Key extends string>(
  keys: Key[],
  countsOf: (pool: PoolStats) => Record<Key, number>,
): Columns<PoolStats> =>
  Object.fromEntries(keys.map((key) => [key.toUpperCase(), (pool: PoolStats) => countsOf(pool)[key]]));

/** The stats as aligned tables: tasks and bots by pool, then groups and queues where there are any. */
export function statsText(pools: PoolStats[]): string {
  const groups = pools.flatMap(({ pool, groups }) => groups.map((group) => ({ pool, ...group })));
  const queues = pools.flatMap(({ pool, queues }) => queues.map((queue) => ({ pool, ...queue })));
  const resources = pools.flatMap(({ pool, resources }) =>
    Object.entries(resources).map(([name, amounts]) => ({ pool, name, ...amounts })),
  );
  const tables = [
    table(pools, {
      POOL: ({ pool, paused }) => (paused ? `${pool} (paused)` : pool),
      ...countColumns(
        ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"],
        ({ tasks }) => tasks,
      ),
      STRANDED: ({ strandedTasks }) => strandedTasks,
      "WAIT P50": ({ queuedSecs }) => tenths(queuedSecs?.p50),
      P95: ({ queuedSecs }) => tenths(queuedSecs?.p95),
      P99: ({ queuedSecs }) => tenths(queuedSecs?.p99),
    }),
    table(pools, {
      POOL: ({ pool }) => pool,
      ...countColumns(["idle", "busy", "draining", "offline"], ({ bots }) => bots),
      CAPACITY: ({ capacity }) => capacity.total,
      USED: ({ capacity }) => capacity.used,
      DEMAND: ({ demand }) => demand,
    }),
    resources.length > 0 &&
      table(resources, {
        POOL: ({ pool }) => pool,
        RESOURCE: ({ name }) => name,
        TOTAL: ({ total }) => total,
        USED: ({ used }) => used,
        DEMAND: ({ demand }) => demand,
      }),
    groups.length > 0 &&
      table(groups, {
        POOL: (group) => group.pool,
        GROUP: (group) => group.name,
        BOTS: (group) => group.bots,
        RUNNING: (group) => group.running,
        "MAX RUNNING": (group) => group.maxRunning,
        USED: (group) => group.used,
        BUDGET: (group) => group.budget,
      }),
    queues.length > 0 &&
      table(queues, {
        POOL: (queue) => queue.pool,
        QUEUED: (queue) => queue.queued,
        RUNNING: (queue) => queue.running,
        "OLDEST SECS": (queue) => tenths(queue.oldestSecs),
        BOTS: (queue) => queue.matchingBots,
        REASON: ({ reason, strandedTasks }) =>
          strandedTasks ? `${reason} (${strandedTasks} stranded)` : reason,
        NEEDS: (queue) => needsText(queue.dimensions),
      }),
  ];
  return tables.filter(Boolean).join("\n");
}
