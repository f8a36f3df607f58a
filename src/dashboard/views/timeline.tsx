import type { ComponentChildren, VNode } from "preact";
import type { Task } from "../../protocol/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { dateTime, duration, secsBetween } from "../format.ts";
import { Badge, BotLink, STATE_TONES, StateBadge, type Tone } from "../parts/marks.tsx";
import { Card } from "../parts/page.tsx";

interface Span {
  label: ComponentChildren;
  tone: Tone;
  start: string;
  /** Null while it lasts. */
  end: string | null;
}

const later = (time: string, ms: number): string => new Date(Date.parse(time) + ms).toISOString();

/** The time between two attempts: blocked, and then queued but for the runs that were given back. */
function waitsBetween(task: Task, start: string, end: string | null): Span[] {
  const { queuedAt, releasedRuns } = task;
  const isWithin = (time: string): boolean => time >= start && (end === null || time <= end);
  const runs = releasedRuns.filter((run) => isWithin(run.startedAt) && isWithin(run.endedAt));
  const spans: Span[] = [];
  // Only the latest entry into a queue is known, and each released run has moved it on by its length.
  const ranMs = runs.reduce((sum, run) => sum + Date.parse(run.endedAt) - Date.parse(run.startedAt), 0);
  const isKnown = queuedAt !== null && isWithin(queuedAt) && runs.length < LIMITS.releasedRuns;
  let since = isKnown ? later(queuedAt, -ranMs) : start;
  const wait = isKnown
    ? ({ label: "Queued", tone: "wait" } as const)
    : ({ label: (end && queuedAt) || runs.length > 0 ? "Waiting" : "Blocked", tone: "plain" } as const);
  if (since > start)
    spans.push({ label: task.fallback > 0 ? "Waiting" : "Blocked", tone: "plain", start, end: since });
  for (const { bot, startedAt, endedAt } of runs) {
    const label = (
      <>
        <span>
          Ran on <BotLink pool={task.pool} bot={bot} />
        </span>
        <Badge tone="warn">given back</Badge>
      </>
    );
    spans.push(
      { ...wait, start: since, end: startedAt },
      { label, tone: "warn", start: startedAt, end: endedAt },
    );
    since = endedAt;
  }
  return [...spans, { ...wait, start: since, end }];
}

/** The task's life, as waits and attempts in turn. */
function spansOf(task: Task): Span[] {
  const spans: Span[] = [];
  let since: string | null = task.createdAt;
  for (const [index, { bot, startedAt, endedAt, outcome }] of task.attempts.entries()) {
    const state = outcome ?? "running";
    const label = (
      <>
        <span>
          Attempt {index + 1} on <BotLink pool={task.pool} bot={bot} />
        </span>
        <StateBadge state={state} />
      </>
    );
    spans.push(...waitsBetween(task, since!, startedAt), {
      label,
      tone: STATE_TONES[state],
      start: startedAt,
      end: endedAt,
    });
    since = endedAt;
  }
  if (since && (since !== task.endedAt || spans.length === 0))
    spans.push(...waitsBetween(task, since, task.endedAt));
  return spans;
}

export function Timeline({ task }: { task: Task }): VNode {
  const spans = spansOf(task).map((span) => ({
    ...span,
    secs: Math.max(secsBetween(span.start, span.end), 0),
  }));
  const totalSecs = spans.reduce((sum, { secs }) => sum + secs, 0);
  const share = (secs: number): string => `${(secs / (totalSecs || 1)) * 100}%`;
  return (
    <Card title="Timeline" aside={<span class="muted small">{duration(totalSecs)} in all</span>}>
      <ol class="timeline">
        {spans.map(({ label, tone, start, secs }, index) => (
          <li key={index}>
            <span class="row">{label}</span>
            <span class={`lane ${tone}`} title={`From ${dateTime(start)}`}>
              <span style={{ marginLeft: share(secsBetween(task.createdAt, start)), width: share(secs) }} />
            </span>
            <span class="muted">{duration(secs)}</span>
          </li>
        ))}
      </ol>
    </Card>
  );
}
