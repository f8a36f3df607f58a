import type { ComponentChildren, VNode } from "preact";
import type { Task } from "../../protocol/index.ts";
import { dateTime, duration, secsBetween } from "../format.ts";
import { BotLink, STATE_TONES, StateBadge, type Tone } from "../parts/marks.tsx";
import { Card } from "../parts/page.tsx";

interface Span {
  label: ComponentChildren;
  tone: Tone;
  start: string;
  /** Null while it lasts. */
  end: string | null;
}

/** The task's life, as waits and attempts in turn. */
function spansOf(task: Task): Span[] {
  const { attempts, queuedAt } = task;
  const spans: Span[] = [];

  /** Only the latest entry into a queue is known, so an earlier wait is not split in two. */
  function addWait(start: string, end: string | null): void {
    const isSplit = queuedAt !== null && queuedAt >= start && (end === null || queuedAt <= end);
    if (!isSplit) spans.push({ label: end && queuedAt ? "Waiting" : "Blocked", tone: "plain", start, end });
    else {
      if (queuedAt > start)
        spans.push({ label: task.fallback > 0 ? "Waiting" : "Blocked", tone: "plain", start, end: queuedAt });
      spans.push({ label: "Queued", tone: "wait", start: queuedAt, end });
    }
  }

  let since: string | null = task.createdAt;
  for (const [index, { bot, startedAt, endedAt, outcome }] of attempts.entries()) {
    addWait(since!, startedAt);
    const state = outcome ?? "running";
    const label = (
      <>
        <span>
          Attempt {index + 1} on <BotLink pool={task.pool} bot={bot} />
        </span>
        <StateBadge state={state} />
      </>
    );
    spans.push({ label, tone: STATE_TONES[state], start: startedAt, end: endedAt });
    since = endedAt;
  }
  if (since && (since !== task.endedAt || spans.length === 0)) addWait(since, task.endedAt);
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
