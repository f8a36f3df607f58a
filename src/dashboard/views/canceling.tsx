import type { VNode } from "preact";
import type { CancelPreview, Queue, SomeTasks, TaskSummary } from "../../protocol/index.ts";
import { plural, titleOf } from "../format.ts";
import { Action } from "../parts/action.tsx";
import { Chips } from "../parts/marks.tsx";
import { Affected, Preview } from "../parts/preview.tsx";

export const Dependents = ({ pool, tasks }: { pool: string; tasks: SomeTasks }): VNode => (
  <Affected pool={pool} tasks={tasks}>
    {plural(tasks.count, "dependent task")} will be canceled too
  </Affected>
);

const hasEffect = ({ canceled, stopped }: CancelPreview): boolean => canceled.count + stopped.count > 0;

function Effects({ pool, preview }: { pool: string; preview: CancelPreview }): VNode {
  const { canceled, stopped, dependents, leftRunning } = preview;
  return (
    <>
      <Affected pool={pool} tasks={canceled}>
        {plural(canceled.count, "waiting task")} will be canceled
      </Affected>
      <Affected pool={pool} tasks={stopped}>
        {plural(stopped.count, "running task")} will be stopped
      </Affected>
      <Dependents pool={pool} tasks={dependents} />
      {!hasEffect(preview) && <p>There is nothing left to cancel.</p>}
      {leftRunning > 0 && <p>{plural(leftRunning, "running task")} will go on.</p>}
    </>
  );
}

const ReasonField = (): VNode => (
  <label>
    Reason (optional)
    <input name="reason" type="text" autocomplete="off" />
  </label>
);

const reasonIn = (fields: FormData): string | undefined => String(fields.get("reason")).trim() || undefined;
const andDependents = (count = 0): string => (count > 0 ? ` and ${plural(count, "dependent task")}` : "");

/** With `stranded`, it spares the tasks that some bot could run. */
export function CancelQueued(props: { pool: string; queue: Queue; stranded?: boolean }): VNode | null {
  const { pool, queue, stranded } = props;
  const count = stranded ? queue.strandedTasks : queue.queued;
  if (count === 0) return null;
  const filter = { queue: queue.id, stranded };
  return (
    <Action
      label={stranded ? "Cancel stranded" : "Cancel waiting"}
      needs="submit"
      isDangerous
      question={`Cancel what ${stranded ? "is stranded" : "waits"} in this queue?`}
      run={async (client, fields) => {
        const { canceled, dependents } = await client.cancelTasks({ ...filter, reason: reasonIn(fields) });
        return `Canceled ${plural(canceled, "task")}${andDependents(dependents)}.`;
      }}
    >
      <Chips pairs={queue.dimensions} none="The queue for any bot" most={6} />
      <Preview read={(client, options) => client.previewCancelTasks(filter, options)} isPossible={hasEffect}>
        {(preview) => <Effects pool={pool} preview={preview} />}
      </Preview>
      <ReasonField />
    </Action>
  );
}

export const CancelTask = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Cancel task"
    needs="submit"
    isDangerous
    question={`Cancel ${titleOf(task)}?`}
    run={async (client, fields) => {
      const { dependents } = await client.previewCancelTask(task.id);
      const { state } = await client.cancelTask(task.id, {
        force: fields.has("force"),
        reason: reasonIn(fields),
      });
      if (state === "running") return "Its bot is being told to stop.";
      if (state !== "canceled") return `It had already ended, as ${state}.`;
      return `Canceled the task${andDependents(dependents.count)}.`;
    }}
  >
    <Preview read={(client, options) => client.previewCancelTask(task.id, options)} isPossible={hasEffect}>
      {(preview) => (
        <>
          <Effects pool={task.pool} preview={preview} />
          {preview.stopped.count > 0 && (
            <label class="tick">
              <input name="force" type="checkbox" defaultChecked={task.cancelRequested} /> End it now, without
              waiting for its bot
            </label>
          )}
        </>
      )}
    </Preview>
    <ReasonField />
  </Action>
);
