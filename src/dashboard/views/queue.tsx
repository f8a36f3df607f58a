import type { VNode } from "preact";
import type { QueueDetail } from "../../protocol/index.ts";
import { duration, number, plural } from "../format.ts";
import { writePairs } from "../pairs.ts";
import { Badge, Chips } from "../parts/marks.tsx";
import { Card, Heading, Loaded, Tile } from "../parts/page.tsx";
import { useLive } from "../state/live.ts";
import { href, type Place } from "../state/route.ts";
import { may } from "../state/session.ts";
import { CancelQueued } from "./canceling.tsx";
import { ExplanationCard } from "./explanation.tsx";
import { explainWaiting, strandedIn, StuckNotice } from "./stuck.tsx";
import { LatestTasks } from "./tasks.tsx";

function RecentWaits({ pool, samples }: { pool: string; samples: QueueDetail["samples"] }): VNode {
  const longest = Math.max(...samples.map(({ queuedSecs }) => queuedSecs));
  const note = `the last ${plural(samples.length, "start")}; the longest was ${duration(longest)}`;
  return (
    <Card title="Recent waits" aside={<span class="muted small">{note}</span>}>
      <div class="bars">
        {samples.toReversed().map(({ task, queuedSecs, lengthAtEnqueue }, index) => (
          <a
            key={index}
            tabIndex={-1}
            href={href(pool, "tasks", task)}
            title={`${duration(queuedSecs)}, in a queue of ${number(lengthAtEnqueue)}`}
            style={{ height: `${(queuedSecs / (longest || 1)) * 100}%` }}
          />
        ))}
      </div>
    </Card>
  );
}

export function QueueView({ pool, id }: Place & { id: string }): VNode {
  const live = useLive(
    async (client, options) => {
      const queue = await client.getQueue(id, options);
      const [stranded, explanation] = await Promise.all([
        queue.stranded ? strandedIn(client, queue, options) : undefined,
        explainWaiting(client, queue.firstTask, options),
      ]);
      return { queue, stranded, explanation };
    },
    [id],
  );
  const tasksIn = (state: string): string => href(pool, "tasks", "", { queue: id, state });
  return (
    <Loaded live={live}>
      {({ queue, stranded, explanation }) => (
        <>
          <Heading
            title="Queue"
            badge={queue.stranded && <Badge tone="bad">{number(queue.strandedTasks)} stranded</Badge>}
            note={<Chips pairs={queue.dimensions} none="For any bot" />}
          >
            {may("submit") && (
              <a class="button" href={href(pool, "dry-run", "", { needs: writePairs(queue.dimensions) })}>
                Dry run
              </a>
            )}
            <CancelQueued pool={pool} queue={queue} />
          </Heading>
          {stranded && stranded.count < queue.queued && (
            <div class="card notices">
              <StuckNotice pool={pool} {...stranded} isOnQueue />
            </div>
          )}
          {explanation && (
            <ExplanationCard
              pool={pool}
              explanation={{ ...explanation, ahead: 0, estimatedWaitSecs: null }}
            />
          )}
          <div class="tiles">
            <Tile label="Queued" value={number(queue.queued)} to={tasksIn("queued")} />
            <Tile label="Running" value={number(queue.running)} to={tasksIn("running")} />
            <Tile label="Longest wait" value={duration(queue.oldestSecs)} />
            <Tile label="Matching bots" value={number(queue.matchingBots)} />
          </div>
          {queue.samples.length > 0 && <RecentWaits pool={pool} samples={queue.samples} />}
          <LatestTasks pool={pool} filter={{ queue: id }} />
        </>
      )}
    </Loaded>
  );
}
