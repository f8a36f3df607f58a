// The server says what needs attention in a pool. This puts each concern in words, with its remedy.
import { Fragment, type VNode } from "preact";
import type { Concern, PoolStats } from "../../protocol/index.ts";
import { mebibytes, number, percent, plural } from "../format.ts";
import { Go, Notice } from "../parts/page.tsx";
import { href } from "../state/route.ts";
import { PauseOrResume } from "./pausing.tsx";
import { type Stuck, StuckNotice } from "./stuck.tsx";

export const isGrave = ({ kind }: Concern): boolean =>
  ["no_bots_in_service", "stranded", "store_nearly_full", "set_aside"].includes(kind);

export function inFewWords({ kind, count }: Concern): string {
  const words: Record<Concern["kind"], string> = {
    no_bots_in_service: "no bot in service",
    stranded: `${plural(count, "task")} stranded`,
    store_nearly_full: "Redis nearly full",
    set_aside: `${plural(count, "record")} set aside`,
    paused: "paused",
    held_up: "tasks held up",
    group_limit: "group at its limit",
    bots_cooling_off: `${plural(count, "bot")} cooling off`,
    webhooks_failing: `${plural(count, "webhook")} failing`,
  };
  return words[kind];
}

interface Props {
  stats: PoolStats;
  stuck: Stuck[];
}

function Stranded({ stats: { pool, strandedQueues }, stuck }: Props): VNode {
  const shown = stuck.filter(({ isStranded }) => isStranded);
  return (
    <>
      {shown.map((each) => (
        <StuckNotice key={each.queue.id} pool={pool} {...each} />
      ))}
      {strandedQueues > shown.length && (
        <Notice
          tone="bad"
          title={`${plural(strandedQueues - shown.length, "more queue")} with stranded tasks`}
          actions={<Go to={href(pool, "queues", "", { show: "stranded" })} label="See all" />}
        />
      )}
    </>
  );
}

function GroupLimit({ stats, concern }: { stats: PoolStats; concern: Concern }): VNode {
  const group = stats.groups.find(({ name }) => name === concern.subject);
  const load =
    group &&
    (group.budget === null || group.running >= (group.maxRunning ?? Infinity)
      ? `${group.name} runs ${plural(group.running, "task")} of ${number(group.maxRunning ?? 0)} allowed.`
      : `${group.name} uses ${number(group.used)} of a budget of ${number(group.budget)}, and the next task does not fit.`);
  return (
    <Notice
      tone="warn"
      title={`${plural(concern.count, "task")} held by the group ${concern.subject}`}
      actions={<Go to={href(stats.pool, "groups")} label="See groups" />}
    >
      {load} More bots in it will not help; a higher limit will.
    </Notice>
  );
}

function noticeOf(concern: Concern, { stats, stuck }: Props): VNode | undefined {
  const { pool, store, bots, webhooks } = stats;
  const seeBots = (state?: string): VNode => <Go to={href(pool, "bots", "", { state })} label="See bots" />;
  switch (concern.kind) {
    case "no_bots_in_service":
      return (
        <Notice tone="bad" title="No bot is in service" actions={seeBots()}>
          Of {plural(concern.count, "bot")}: {number(bots.draining)} draining and {number(bots.offline)}{" "}
          offline. Nothing starts until one is resumed or started.
        </Notice>
      );
    case "stranded":
      return <Stranded stats={stats} stuck={stuck} />;
    case "store_nearly_full":
      return (
        <Notice tone="bad" title={`Redis is ${percent(store.usedBytes / store.maxBytes!)} full`}>
          It holds {mebibytes(store.usedBytes)} of {mebibytes(store.maxBytes!)}. At 90% new tasks are refused.
          Raise its maxmemory, cancel waiting tasks, or lower the pool's retention.
        </Notice>
      );
    case "set_aside":
      return (
        <Notice tone="bad" title={inFewWords(concern)}>
          The server failed on these tasks or records, and goes on without them. Its log names them.
        </Notice>
      );
    case "paused":
      return (
        <Notice tone="warn" title="This pool is paused" actions={<PauseOrResume stats={stats} />}>
          It accepts tasks but starts none, and has {number(concern.count)} queued.
        </Notice>
      );
    case "held_up": {
      const found = stuck.find(({ queue, isStranded }) => !isStranded && queue.id === concern.subject);
      return found && <StuckNotice pool={pool} {...found} />;
    }
    case "group_limit":
      return <GroupLimit stats={stats} concern={concern} />;
    case "bots_cooling_off":
      return (
        <Notice tone="warn" title={inFewWords(concern)} actions={seeBots("cooling")}>
          It is held back for a while, after faults or failures in a row. Repair it and resume it, or drain
          it.
        </Notice>
      );
    case "webhooks_failing":
      return (
        <Notice tone="warn" title={inFewWords(concern)}>
          They will be sent again. The last error: {webhooks.lastError ?? "unknown"}
        </Notice>
      );
  }
}

export function Attention(props: Props): VNode {
  const { pool, concerns } = props.stats;
  const unlisted =
    concerns.filter(({ kind }) => kind === "held_up").length -
    props.stuck.filter((each) => !each.isStranded).length;
  return (
    <>
      {concerns.map((concern) => (
        <Fragment key={`${concern.kind} ${concern.subject}`}>{noticeOf(concern, props)}</Fragment>
      ))}
      {unlisted > 0 && (
        <Notice
          tone="warn"
          title={`${plural(unlisted, "more queue")} held up`}
          actions={<Go to={href(pool, "queues")} label="See queues" />}
        />
      )}
    </>
  );
}
