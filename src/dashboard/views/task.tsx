import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { stringifyJson } from "../../client/json.ts";
import type { Pipeline, Task } from "../../protocol/index.ts";
import { ago, dateTime, duration, END_REASONS, number, plural } from "../format.ts";
import { Chips, STATE_TONES, TaskLink } from "../parts/marks.tsx";
import { Card, Facts, Heading, Loaded, Notice } from "../parts/page.tsx";
import { ifKept } from "../state/failures.ts";
import { useLive } from "../state/live.ts";
import { href, type Place } from "../state/route.ts";
import { ExplanationCard } from "./explanation.tsx";
import { FilesCard } from "./files.tsx";
import { OutputCard } from "./output.tsx";
import { PipelineCard } from "./pipeline.tsx";
import { TaskActions } from "./task-actions.tsx";
import { TagLinks, TaskBadge, TaskTable } from "./tasks.tsx";
import { Timeline } from "./timeline.tsx";

const DEPENDENCIES_A_PAGE = 10;

/** Those that it still waits for come first. */
function Dependencies({ task, blockedBy }: { task: Task; blockedBy: string[] }): VNode {
  const [count, setCount] = useState(DEPENDENCIES_A_PAGE);
  const all = [...new Set([...blockedBy.filter((id) => task.dependsOn.includes(id)), ...task.dependsOn])];
  const ids = all.slice(0, count);
  const live = useLive(
    async (client, options) => {
      const tasks = await Promise.all(ids.map((id) => client.getTask(id, {}, options).catch(ifKept)));
      return tasks.filter((each) => each !== undefined);
    },
    [ids.join()],
  );
  const rule = task.runIf === "ended" ? "must end first" : "must succeed first";
  return (
    <Card title="Depends on" aside={<span class="muted small">{`${number(all.length)} ${rule}`}</span>}>
      <Loaded live={live}>
        {(tasks) => <TaskTable tasks={tasks} empty={<p class="padded muted">They are no longer kept.</p>} />}
      </Loaded>
      {count < all.length && (
        <div class="pager row">
          <button class="button" onClick={() => setCount(count + DEPENDENCIES_A_PAGE)}>
            Show more
          </button>
        </div>
      )}
    </Card>
  );
}

/** With the units that its last attempt was given. */
function resourcesOf({ resources, attempts }: Task): Record<string, string> {
  const units = new Map(Object.entries(attempts.at(-1)?.units ?? {}));
  return Object.fromEntries(
    Object.entries(resources).map(([name, amount]) => [
      name,
      number(amount) + (units.has(name) ? ` (${units.get(name)!.join(", ")})` : ""),
    ]),
  );
}

function Details({ task }: { task: Task }): VNode {
  const { pool, fallbacks, fallback, concurrency } = task;
  const needs = fallbacks[fallback - 1]?.dimensions ?? task.dimensions;
  return (
    <Card title="Details">
      <Facts
        facts={{
          Alias: task.alias,
          Needs: (
            <a href={href(pool, "queues", task.queue)}>
              <Chips pairs={needs} none="Any bot" />
            </a>
          ),
          Fallback:
            fallbacks.length > 0 &&
            (fallback > 0 ? `${fallback} of ${fallbacks.length}` : `${fallbacks.length} in reserve`),
          Tags: Object.keys(task.tags).length > 0 && <TagLinks task={task} />,
          Priority: `${task.priority}${task.front ? ", at the front" : ""}`,
          Cost: `${number(task.cost)}${task.kind ? ` (${task.kind})` : ""}`,
          Resources: Object.keys(task.resources).length > 0 && <Chips pairs={resourcesOf(task)} />,
          Expected: task.expectedSecs !== null && duration(task.expectedSecs),
          Preemptible: task.preemptible && `preempted ${plural(task.preemptions, "time")}`,
          Owner: task.owner,
          "Concurrency key": concurrency && `${concurrency.key} (${concurrency.limit} at a time)`,
          Attempts: `${task.attempts.length} of at most ${task.maxAttempts}`,
          Timeouts: `${duration(task.queueTimeoutSecs)} queued, ${duration(task.timeoutSecs)} running`,
          "May fail": task.allowFailure && "Its failure cancels nothing",
          Secrets: task.secretNames.join(", "),
          Outputs: task.outputs.join(", "),
          Caches: Object.keys(task.caches).length > 0 && <Chips pairs={task.caches} />,
          Submitted: dateTime(task.createdAt),
          "Submitted by": task.submittedBy && (
            <a href={href(pool, "tasks", "", { submittedBy: task.submittedBy })}>{task.submittedBy}</a>
          ),
          Ended: task.endedAt && dateTime(task.endedAt),
          "Retry of": task.retryOf && <TaskLink pool={pool} id={task.retryOf} />,
          "Result from": task.reusedFrom && <TaskLink pool={pool} id={task.reusedFrom} />,
          "Result dropped": task.resultDropped,
        }}
      />
      <Json label="Result" value={task.result} isOpen />
      <Json label="Payload" value={task.payload} />
    </Card>
  );
}

/** A payload may hold secrets, so it stays shut until it is asked for. */
function Json({ label, value, isOpen }: { label: string; value: unknown; isOpen?: boolean }): VNode | null {
  if (value == null) return null;
  return (
    <details open={isOpen}>
      <summary>{label}</summary>
      <pre tabIndex={0}>{stringifyJson(value, 2)}</pre>
    </details>
  );
}

/** Why it ended or is being stopped, by whose doing, and what has taken its place. */
function Fate({ task, pipeline }: { task: Task; pipeline?: Pipeline }): VNode | null {
  const { pool, reason, cancel, supersededBy, retriedAs } = task;
  if (!reason && !cancel && !supersededBy && !retriedAs) return null;
  const stepWith = (id?: string | null): Pipeline["steps"][number] | undefined =>
    pipeline?.steps.find((step) => step.id === id);
  const cause = stepWith(stepWith(task.id)?.canceledBy);
  const tone = task.state === "running" ? "warn" : STATE_TONES[task.state];
  return (
    <div class="card notices">
      {cancel && (
        <Notice
          tone={tone}
          title={`${task.state === "canceled" ? "Canceled" : "Asked to stop"} by ${cancel.by} ${ago(cancel.at)}`}
        >
          {cancel.reason}
        </Notice>
      )}
      {supersededBy && supersededBy !== retriedAs && (
        <Notice
          tone={tone}
          title={
            <>
              Superseded by <TaskLink pool={pool} id={supersededBy} />
            </>
          }
        >
          {END_REASONS.superseded}
        </Notice>
      )}
      {reason && !cancel && !supersededBy && (
        <Notice
          tone={tone}
          title={
            cause ? (
              <>
                Canceled because of <TaskLink pool={pool} {...cause} />
              </>
            ) : (
              END_REASONS[reason]
            )
          }
        >
          {cause && END_REASONS[reason]}
        </Notice>
      )}
      {retriedAs && (
        <Notice
          tone="busy"
          title={
            <>
              Retried as <TaskLink pool={pool} id={retriedAs} />
            </>
          }
        />
      )}
    </div>
  );
}

export function TaskView({ pool, id, query }: Place & { id: string }): VNode {
  const live = useLive(
    async (client, options) => {
      const task = await client.getTask(id, {}, options);
      const isWaiting = task.state === "queued" || task.state === "blocked";
      return { task, explanation: isWaiting ? await client.explainTask(id, options) : undefined };
    },
    [id],
  );
  const pipeline = useLive((client, options) => client.getPipeline(id, options), [id]).data;
  return (
    <Loaded live={live}>
      {({ task, explanation }) => (
        <>
          <Heading
            title={task.name || task.alias || "Task"}
            badge={<TaskBadge task={task} />}
            note={<span class="mono">{task.id}</span>}
          >
            <TaskActions task={task} />
          </Heading>
          <div class="columns">
            <div class="stack">
              {explanation && <ExplanationCard pool={pool} explanation={explanation} />}
              <Fate task={task} pipeline={pipeline} />
              <Timeline task={task} />
              {task.attempts.length > 0 && <OutputCard task={task} query={query} />}
              {task.files && <FilesCard task={task} />}
              {pipeline && <PipelineCard pool={pool} pipeline={pipeline} />}
              {task.dependsOn.length > 0 && (
                <Dependencies task={task} blockedBy={explanation?.blockedBy ?? []} />
              )}
            </div>
            <Details task={task} />
          </div>
        </>
      )}
    </Loaded>
  );
}
