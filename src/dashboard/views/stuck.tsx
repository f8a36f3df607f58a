// Queues whose tasks are stranded or held up, each explained by one of those tasks.
import type { VNode } from "preact";
import type { MusterClient } from "../../client/client.ts";
import type { CallOptions } from "../../client/connection.ts";
import type { Explanation, PoolStats, Queue, TaskSummary } from "../../protocol/index.ts";
import { duration, plural, WAIT_REASONS } from "../format.ts";
import { Chips, TaskLink } from "../parts/marks.tsx";
import { Go, Notice } from "../parts/page.tsx";
import { ifKept } from "../state/failures.ts";
import { href } from "../state/route.ts";
import { CancelQueued } from "./canceling.tsx";

export const MOST_OF_A_KIND = 3;

export interface Stuck {
  queue: Queue;
  isStranded: boolean;
  count: number;
  task?: TaskSummary;
  explanation?: Explanation;
}

/** The task may have started, or gone, since its queue named it. */
export async function explainWaiting(
  client: MusterClient,
  id: string | null,
  options: CallOptions,
): Promise<Explanation | undefined> {
  const explanation = id ? await client.explainTask(id, options).catch(ifKept) : undefined;
  return explanation?.reason === "not_waiting" ? undefined : explanation;
}

export async function strandedIn(client: MusterClient, queue: Queue, options: CallOptions): Promise<Stuck> {
  const [task, explanation] = await Promise.all([
    client.getTask(queue.firstStranded!, {}, options).catch(ifKept),
    explainWaiting(client, queue.firstStranded, options),
  ]);
  return { queue, isStranded: true, count: queue.strandedTasks, task, explanation };
}

export async function findStuck(
  client: MusterClient,
  stats: PoolStats,
  options: CallOptions,
): Promise<Stuck[]> {
  let stranded = stats.queues.filter((queue) => queue.stranded).slice(0, MOST_OF_A_KIND);
  // The stats have only the deepest queues, and a mistyped task is often alone in its own.
  if (stranded.length < Math.min(stats.strandedQueues, MOST_OF_A_KIND)) {
    const query = { pool: stats.pool, stranded: true, sort: "depth", limit: MOST_OF_A_KIND } as const;
    stranded = (await client.listQueues(query, options)).items.filter((queue) => queue.stranded);
  }
  const held = stats.concerns.filter(({ kind }) => kind === "held_up").slice(0, MOST_OF_A_KIND);
  return Promise.all([
    ...stranded.map((queue) => strandedIn(client, queue, options)),
    ...held.map(async ({ subject, count }): Promise<Stuck> => {
      const queue = stats.queues.find(({ id }) => id === subject)!;
      return {
        queue,
        isStranded: false,
        count,
        explanation: await explainWaiting(client, queue.firstTask, options),
      };
    }),
  ]);
}

export function StuckNotice(props: Stuck & { pool: string; isOnQueue?: boolean }): VNode {
  const { pool, queue, isStranded, count, task, explanation, isOnQueue } = props;
  const title = (
    <>
      {plural(count, "task")} {isStranded ? "stranded" : "held up"}
      {count === queue.queued && ` for ${duration(queue.oldestSecs)}`}
      {!isOnQueue && <Chips pairs={queue.dimensions} none="" most={4} />}
      {task && count === 1 && <TaskLink {...task} />}
      {isStranded && count > 1 && (
        <a href={href(pool, "tasks", "", { queue: queue.id, stranded: "true" })}>See which</a>
      )}
    </>
  );
  const actions = (
    <>
      {!isOnQueue && <Go to={href(pool, "queues", queue.id)} label="See queue" />}
      {isStranded && <CancelQueued pool={pool} queue={queue} stranded />}
    </>
  );
  return (
    <Notice tone={isStranded ? "bad" : "warn"} title={title} actions={actions}>
      {explanation?.reason === "paused"
        ? "Resuming the pool will not be enough: no live bot could run this work."
        : (explanation?.message ?? (!isStranded && queue.reason && WAIT_REASONS[queue.reason]))}
    </Notice>
  );
}
