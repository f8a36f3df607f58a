import type { VNode } from "preact";
import type { MusterClient } from "../../client/client.ts";
import type { CallOptions } from "../../client/connection.ts";
import { hasCode } from "../../client/error.ts";
import type { Explanation, GroupStats, PoolStats, Queue, WaitReason } from "../../protocol/index.ts";
import { duration, mebibytes, number, percent, plural, WAIT_REASONS } from "../format.ts";
import { Chips } from "../parts/marks.tsx";
import { Notice } from "../parts/page.tsx";
import { href } from "../state/route.ts";
import { CancelQueued, PauseOrResume } from "./actions.tsx";

const MOST_OF_A_KIND = 3;
const MEMORY_WARNING = 0.8;
/** Waits that do not end just because a bot comes free. */
const HELD: (WaitReason | null)[] = ["too_large", "bots_draining", "bots_cooling_off", "no_controller"];
const LONG_WAIT_SECS = 1800;
/** These have notices of their own. */
const TOLD_APART: (WaitReason | null)[] = ["paused", "group_limit"];

const isHeldUp = ({ stranded, reason, oldestSecs }: Queue): boolean =>
  !stranded &&
  (HELD.includes(reason) || ((oldestSecs ?? 0) > LONG_WAIT_SECS && !TOLD_APART.includes(reason)));

export interface StuckQueue {
  queue: Queue;
  explanation?: Explanation;
}

/** A queue is explained by one of its tasks, which may have gone by the time it is asked about. */
export async function explainQueue(
  client: MusterClient,
  queue: Queue,
  options: CallOptions,
): Promise<StuckQueue> {
  if (queue.queued === 0) return { queue };
  const [task] = (await client.listTasks({ queue: queue.id, state: "queued", limit: 1 }, options)).items;
  const explanation = await (task && client.explainTask(task.id, options))?.catch((error) => {
    if (!hasCode(error, "not_found")) throw error;
  });
  return {
    queue,
    explanation: explanation && explanation.reason !== "not_waiting" ? explanation : undefined,
  };
}

export async function findStuck(
  client: MusterClient,
  stats: PoolStats,
  options: CallOptions,
): Promise<StuckQueue[]> {
  let stranded = stats.queues.filter((queue) => queue.stranded).slice(0, MOST_OF_A_KIND);
  // The stats have only the deepest queues, and a mistyped task is often alone in its own.
  if (stranded.length < Math.min(stats.strandedQueues, MOST_OF_A_KIND))
    stranded = (await client.listQueues({ pool: stats.pool, stranded: true, limit: MOST_OF_A_KIND }, options))
      .items;
  const held = stats.queues.filter(isHeldUp).slice(0, MOST_OF_A_KIND);
  return Promise.all([...stranded, ...held].map((queue) => explainQueue(client, queue, options)));
}

export const isExhausted = ({ running, maxRunning, used, budget }: GroupStats): boolean =>
  running >= (maxRunning ?? Infinity) || used >= (budget ?? Infinity);

const memoryShare = ({ store }: PoolStats): number => store.usedBytes / (store.maxBytes ?? Infinity);
const heldByGroups = ({ queues }: PoolStats): number =>
  queues.reduce((sum, { reason, queued }) => sum + (reason === "group_limit" ? queued : 0), 0);

/** In a few words each, the worst first. */
export function concernsOf(stats: PoolStats): string[] {
  return [
    stats.strandedQueues > 0 && plural(stats.strandedQueues, "stranded queue"),
    memoryShare(stats) >= MEMORY_WARNING && "Redis nearly full",
    stats.paused && "paused",
    stats.queues.some(isHeldUp) && "tasks held up",
    heldByGroups(stats) > 0 && "group at its limit",
    stats.bots.coolingOff > 0 && `${plural(stats.bots.coolingOff, "bot")} cooling off`,
    stats.webhooks.failing > 0 && "webhooks failing",
  ].filter((concern) => concern !== false);
}

const Go = ({ to, label }: { to: string; label: string }): VNode => (
  <a class="button" href={to}>
    {label}
  </a>
);

function QueueNotice({ pool, queue, explanation }: StuckQueue & { pool: string }): VNode {
  const title = (
    <>
      {plural(queue.queued, "task")} {queue.stranded ? "stranded" : "held up"} for{" "}
      {duration(queue.oldestSecs)}
      <Chips pairs={queue.dimensions} none="" most={4} />
    </>
  );
  const actions = (
    <>
      <Go to={href(pool, "queues", queue.id)} label="See queue" />
      {queue.stranded && <CancelQueued queue={queue} />}
    </>
  );
  return (
    <Notice tone={queue.stranded ? "bad" : "warn"} title={title} actions={actions}>
      {queue.reason === "paused"
        ? "Resuming the pool will not be enough: no live bot could run this work."
        : (explanation?.message ?? WAIT_REASONS[queue.reason ?? "no_matching_bot"])}
    </Notice>
  );
}

function GroupNotice({ stats }: { stats: PoolStats }): VNode {
  const full = stats.groups.filter(isExhausted);
  const limits = full
    .slice(0, MOST_OF_A_KIND)
    .map(({ name, running, maxRunning, used, budget }) =>
      running >= (maxRunning ?? Infinity)
        ? `${name} runs ${plural(running, "task")} of ${number(maxRunning!)} allowed.`
        : `${name} uses ${number(used)} of a budget of ${number(budget!)}.`,
    );
  return (
    <Notice
      tone="warn"
      title={`${plural(heldByGroups(stats), "task")} held by a group's limit`}
      actions={<Go to={href(stats.pool, "groups")} label="See groups" />}
    >
      {limits.join(" ") || "The next task costs more than its group has left."} More bots will not help; a
      higher limit will.
    </Notice>
  );
}

/** What is wrong in a pool, the worst first, each with its cause and its remedy. */
export function Attention({ stats, stuck }: { stats: PoolStats; stuck: StuckQueue[] }): VNode {
  const { pool, store, bots, webhooks } = stats;
  const unlisted = stats.strandedQueues - stuck.filter(({ queue }) => queue.stranded).length;
  return (
    <>
      {stats.paused && (
        <Notice tone="warn" title="This pool is paused" actions={<PauseOrResume stats={stats} />}>
          It accepts tasks but starts none, and has {number(stats.tasks.queued)} queued.
        </Notice>
      )}
      {memoryShare(stats) >= MEMORY_WARNING && (
        <Notice tone="bad" title={`Redis is ${percent(memoryShare(stats))} full`}>
          It holds {mebibytes(store.usedBytes)} of {mebibytes(store.maxBytes!)}. At 90% new tasks are refused.
          Raise its maxmemory, cancel waiting tasks, or lower the pool's retention.
        </Notice>
      )}
      {stuck.map((each) => (
        <QueueNotice key={each.queue.id} pool={pool} {...each} />
      ))}
      {unlisted > 0 && (
        <Notice
          tone="bad"
          title={plural(unlisted, "more stranded queue")}
          actions={<Go to={href(pool, "queues", "", { show: "stranded" })} label="See all" />}
        />
      )}
      {heldByGroups(stats) > 0 && <GroupNotice stats={stats} />}
      {bots.coolingOff > 0 && (
        <Notice
          tone="warn"
          title={`${plural(bots.coolingOff, "bot")} cooling off`}
          actions={<Go to={href(pool, "bots", "", { state: "cooling" })} label="See bots" />}
        >
          After three machine faults in a row, a bot gets no tasks for a while. Repair it and resume it, or
          drain it.
        </Notice>
      )}
      {webhooks.failing > 0 && (
        <Notice tone="warn" title={`${plural(webhooks.failing, "webhook")} failing`}>
          They will be sent again. The last error: {webhooks.lastError ?? "unknown"}
        </Notice>
      )}
    </>
  );
}
