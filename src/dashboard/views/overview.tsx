import type { VNode } from "preact";
import type { PoolStats } from "../../protocol/index.ts";
import { duration, number, percent } from "../format.ts";
import { Card, Command, Empty, Heading, Loaded, Notice, Tile } from "../parts/page.tsx";
import { useLive } from "../state/live.ts";
import { href, type Place } from "../state/route.ts";
import { readStats } from "../state/stats.ts";
import { PauseOrResume } from "./pausing.tsx";
import { Attention } from "./attention.tsx";
import { QueueTable } from "./queues.tsx";
import { PoolResourcesCard } from "./resources.tsx";
import { findStuck } from "./stuck.tsx";
import { Trends } from "./trends.tsx";

const DEEPEST = 5;

const isUnused = ({ tasks, bots }: PoolStats): boolean =>
  [...Object.values(tasks), ...Object.values(bots)].every((count) => count === 0);

const FirstSteps = ({ pool }: { pool: string }): VNode => (
  <Card>
    <Empty icon="overview" title="No bots or tasks yet">
      <p>Start a bot on any machine:</p>
      <Command pool={pool} verb="bot" />
      <p>Then give it something to do, and it shows up here:</p>
      <Command pool={pool} verb="run" rest="-- echo hello" />
    </Empty>
  </Card>
);

function Tiles({ stats }: { stats: PoolStats }): VNode {
  const { pool, tasks, bots, capacity, queuedSecs } = stats;
  const usable = capacity.used + capacity.free;
  const absent = Object.entries({
    draining: bots.draining,
    "cooling off": bots.coolingOff,
    offline: bots.offline,
  }).flatMap(([state, count]) => (count > 0 ? `${number(count)} ${state}` : []));
  return (
    <div class="tiles">
      <Tile label="Queued" value={number(tasks.queued)} to={href(pool, "tasks", "", { state: "queued" })}>
        and {number(tasks.blocked)} blocked
      </Tile>
      <Tile label="Running" value={number(tasks.running)} to={href(pool, "tasks", "", { state: "running" })}>
        {usable > 0 ? `${percent(capacity.used / usable)} of capacity in service` : "no capacity in service"}
      </Tile>
      <Tile label="Longest wait" value={duration(stats.oldestSecs)} to={href(pool, "queues")}>
        {queuedSecs ? `95% start within ${duration(queuedSecs.p95)}` : "no starts this hour"}
      </Tile>
      <Tile label="Live bots" value={number(bots.idle + bots.busy + bots.draining)} to={href(pool, "bots")}>
        {absent.join(" · ") || `${number(bots.idle)} idle`}
      </Tile>
    </div>
  );
}

export function Overview({ pool, query }: Place): VNode {
  const live = useLive(
    async (client, options) => {
      const stats = await readStats(client, pool, options);
      return { stats, stuck: await findStuck(client, stats, options) };
    },
    [pool],
  );
  return (
    <>
      <Heading title="Overview">
        {live.data && !live.data.stats.paused && <PauseOrResume stats={live.data.stats} />}
      </Heading>
      <Loaded live={live}>
        {({ stats, stuck }) =>
          isUnused(stats) && !stats.paused ? (
            <FirstSteps pool={pool} />
          ) : (
            <>
              <section class="card notices" aria-label="Needs attention">
                <Attention stats={stats} stuck={stuck} />
                {stats.concerns.length === 0 && <Notice tone="good" title="Nothing needs attention" />}
              </section>
              <Tiles stats={stats} />
              <Trends pool={pool} query={query} />
              <PoolResourcesCard {...stats} />
              {stats.queues.length > 0 && (
                <Card title="Deepest queues" aside={<a href={href(pool, "queues")}>All queues</a>}>
                  <QueueTable pool={pool} queues={stats.queues.slice(0, DEEPEST)} />
                </Card>
              )}
            </>
          )
        }
      </Loaded>
    </>
  );
}
