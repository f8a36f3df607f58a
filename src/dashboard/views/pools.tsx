import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { PoolStats } from "../../protocol/index.ts";
import { DEFAULT_POOL } from "../../protocol/limits.ts";
import { duration, number } from "../format.ts";
import { Badge, Meter } from "../parts/marks.tsx";
import { Card, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { href, replaceRoute } from "../state/route.ts";
import { signedIn } from "../state/session.ts";
import { Attention, inFewWords, isGrave } from "./attention.tsx";
import { findStuck } from "./stuck.tsx";

const EXPLAINED_POOLS = 3;

function Health({ stats }: { stats: PoolStats }): VNode {
  const [worst, ...others] = stats.concerns;
  if (!worst) return <Badge tone="good">healthy</Badge>;
  return (
    <span class="chips">
      <Badge tone={isGrave(worst) ? "bad" : "warn"}>{inFewWords(worst)}</Badge>
      {others.length > 0 && <span class="muted small">and {others.length} more</span>}
    </span>
  );
}

const COLUMNS: Column<PoolStats>[] = [
  {
    title: "Pool",
    kind: "lead",
    cell: ({ pool }) => (
      <a class="name" href={href(pool)}>
        {pool}
      </a>
    ),
  },
  { title: "Health", cell: (stats) => <Health stats={stats} /> },
  { title: "Queued", kind: "number", cell: ({ tasks }) => number(tasks.queued) },
  { title: "Running", kind: "number", cell: ({ tasks }) => number(tasks.running) },
  { title: "Longest wait", kind: "number", cell: ({ oldestSecs }) => duration(oldestSecs) },
  { title: "Live bots", kind: "number", cell: ({ bots }) => number(bots.idle + bots.busy + bots.draining) },
  {
    title: "Capacity",
    cell: ({ capacity }) => <Meter used={capacity.used} limit={capacity.used + capacity.free} />,
  },
];

const worstFirst = (a: PoolStats, b: PoolStats): number =>
  Number(b.concerns.some(isGrave)) - Number(a.concerns.some(isGrave)) ||
  b.concerns.length - a.concerns.length;

/** On landing, with no pools to choose between, it leads on to the one there is. */
export function PoolsView({ isLanding }: { isLanding: boolean }): VNode {
  const live = useLive(async (client, options) => {
    const pools = (await client.stats({}, options)).pools.sort(worstFirst);
    const worst = pools.filter((stats) => stats.concerns.length > 0).slice(0, EXPLAINED_POOLS);
    const explained = worst.map(async (stats) => ({ stats, stuck: await findStuck(client, stats, options) }));
    return { pools, troubled: await Promise.all(explained) };
  }, []);

  const pools = live.data?.pools;
  const only =
    isLanding &&
    pools &&
    pools.length < 2 &&
    (pools[0]?.pool ?? signedIn().identity.pools?.[0] ?? DEFAULT_POOL);
  useEffect(() => void (only && replaceRoute(href(only))), [only]);
  if (only || (isLanding && !pools && !live.error)) return <Loaded live={{}}>{() => null}</Loaded>;

  return (
    <>
      <Heading title="All pools" />
      <Loaded live={live}>
        {({ pools, troubled }) => (
          <>
            {troubled.map(({ stats, stuck }) => (
              <Card key={stats.pool} title={stats.pool} aside={<a href={href(stats.pool)}>Overview</a>}>
                <div class="notices">
                  <Attention stats={stats} stuck={stuck} />
                </div>
              </Card>
            ))}
            <Card>
              <Table
                rows={pools}
                columns={COLUMNS}
                keyOf={({ pool }) => pool}
                empty={
                  <Empty icon="groups" title="No pools yet">
                    <p>The first bot or task that names a pool makes it.</p>
                  </Empty>
                }
              />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
