import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { isFinal } from "../../client/output-follow.ts";
import type { RetryPreview, TaskSummary } from "../../protocol/index.ts";
import { plural, titleOf } from "../format.ts";
import { Action } from "../parts/action.tsx";
import { StateBadge, TaskLink } from "../parts/marks.tsx";
import { Affected, Preview } from "../parts/preview.tsx";
import { href } from "../state/route.ts";
import { CancelTask } from "./canceling.tsx";

const ChangePriority = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Change priority"
    needs="submit"
    question="Change its priority"
    run={async (client, fields) => {
      const [priority, front] = [Number(fields.get("priority")), fields.has("front")];
      const edited = {
        priority: priority === task.priority ? undefined : priority,
        front: front === task.front ? undefined : front,
      };
      return `Its priority is now ${(await client.moveTask(task.id, edited)).priority}.`;
    }}
  >
    <label>
      Priority, from 0 (first) to 255 (last)
      <input name="priority" type="number" min="0" max="255" defaultValue={task.priority} required />
    </label>
    <label class="tick">
      <input name="front" type="checkbox" defaultChecked={task.front} /> Go ahead of others with this priority
    </label>
  </Action>
);

function Refusal({ pool, refusal }: { pool: string; refusal: NonNullable<RetryPreview["refusal"]> }): VNode {
  const { cause, canForce, message } = refusal;
  if (!cause) return <p class="problem">{message}</p>;
  const link = <TaskLink pool={pool} {...cause} />;
  return canForce ? (
    <p class="problem">
      A newer task, {link}, has superseded it. Running it again would undo that newer work.
    </p>
  ) : (
    <p class="problem">
      It cannot run, since it depends on {link}, which ended as {cause.state}. Retry that step, and this one
      runs after it.
    </p>
  );
}

function RetryEffects({ pool, preview }: { pool: string; preview: RetryPreview }): VNode {
  const { retriedAs, refusal, renewed, skipped, isWhole } = preview;
  return (
    <>
      {retriedAs && (
        <p>
          It has been retried already, as <TaskLink pool={pool} {...retriedAs} />{" "}
          <StateBadge state={retriedAs.state} />
        </p>
      )}
      {refusal && <Refusal pool={pool} refusal={refusal} />}
      <Affected pool={pool} tasks={renewed}>
        {!isWhole && "At least "}
        {plural(renewed.count, "task")} will run again
      </Affected>
      <Affected pool={pool} tasks={skipped}>
        {plural(skipped.count, "task")} will stay canceled, for another step's failure
      </Affected>
    </>
  );
}

function RetryFields({ task: { id, pool } }: { task: TaskSummary }): VNode {
  const [dependents, setDependents] = useState(true);
  const [force, setForce] = useState(false);
  return (
    <Preview
      read={(client, options) => client.previewRetry(id, { dependents }, options)}
      subject={[dependents]}
      isPossible={({ renewed, refusal }) => renewed.count > 0 && (!refusal || force)}
    >
      {(preview) => (
        <>
          <RetryEffects pool={pool} preview={preview} />
          <label class="tick" hidden={dependents && preview.renewed.count === 0}>
            <input
              name="dependents"
              type="checkbox"
              checked={dependents}
              onChange={() => setDependents(!dependents)}
            />
            Also the tasks that depend on it and need a new run
          </label>
          {preview.refusal?.canForce && (
            <label class="tick">
              <input name="force" type="checkbox" checked={force} onChange={() => setForce(!force)} /> Run it
              all the same
            </label>
          )}
        </>
      )}
    </Preview>
  );
}

const Retry = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Retry"
    needs="submit"
    question={`Run ${titleOf(task)} again?`}
    run={async (client, fields) => {
      const request = { dependents: fields.has("dependents"), force: fields.has("force") };
      const { id, dependents } = await client.retryTask(task.id, request);
      location.assign(href(task.pool, "tasks", id));
      return `Retried it${dependents.length > 0 ? `, with ${plural(dependents.length, "dependent task")}` : ""}.`;
    }}
  >
    <RetryFields task={task} />
  </Action>
);

export function TaskActions({ task }: { task: TaskSummary }): VNode {
  if (isFinal(task.state)) return <Retry task={task} />;
  return (
    <>
      {task.state !== "running" && <ChangePriority task={task} />}
      <CancelTask task={task} />
    </>
  );
}
