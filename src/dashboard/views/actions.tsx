import type { VNode } from "preact";
import type { Bot, PoolStats, Queue, TaskSummary } from "../../protocol/index.ts";
import { isFinal } from "../../client/output-follow.ts";
import { plural } from "../format.ts";
import { Action } from "../parts/action.tsx";
import { Chips } from "../parts/marks.tsx";
import { href } from "../state/route.ts";

export function PauseOrResume({ stats: { pool, paused } }: { stats: PoolStats }): VNode {
  return (
    <Action
      label={paused ? "Resume pool" : "Pause pool"}
      needs="admin"
      question={paused ? undefined : `Pause ${pool}?`}
      run={async (client) => {
        await client.patchPool(pool, { paused: !paused });
        return `${paused ? "Resumed" : "Paused"} ${pool}.`;
      }}
    >
      <p>No task starts until you resume it. Running tasks go on, and new ones are still accepted.</p>
    </Action>
  );
}

export function CancelQueued({ queue }: { queue: Queue }): VNode | null {
  if (queue.queued === 0) return null;
  return (
    <Action
      label={queue.queued === 1 ? "Cancel task" : "Cancel tasks"}
      needs="submit"
      isDangerous
      question="Cancel every task that waits in this queue?"
      run={async (client) =>
        `Canceled ${plural((await client.cancelTasks({ queue: queue.id })).canceled, "task")}.`
      }
    >
      <Chips pairs={queue.dimensions} none="The queue for any bot" />
      <p>
        It has {plural(queue.queued, "queued task")} now. Blocked tasks with these needs are canceled too;
        running ones go on.
      </p>
    </Action>
  );
}

export const isCoolingOff = ({ coolingUntil }: Bot): boolean => coolingUntil !== null;

export function DrainOrResume({ bot: record }: { bot: Bot }): VNode {
  const { bot, pool, drain } = record;
  return (
    <>
      {(drain || isCoolingOff(record)) && (
        <Action
          label="Resume"
          needs="admin"
          run={(client) => client.resumeBot(bot, { pool }).then(() => `Resumed ${bot}.`)}
        />
      )}
      {!drain && (
        <Action
          label="Drain"
          needs="admin"
          question={`Drain ${bot}?`}
          run={async (client, fields) => {
            const reason = String(fields.get("reason")).trim() || undefined;
            const { running } = await client.drainBot(bot, { pool, reason });
            return running > 0 ? `Draining ${bot}: ${plural(running, "task")} to go.` : `Drained ${bot}.`;
          }}
        >
          <p>It finishes what it runs, and gets nothing new until you resume it.</p>
          <label>
            Reason (optional)
            <input name="reason" type="text" placeholder="disk swap" autocomplete="off" />
          </label>
        </Action>
      )}
    </>
  );
}

export function RemoveBot({ bot: { bot, pool } }: { bot: Bot }): VNode {
  return (
    <Action
      label="Remove"
      needs="admin"
      isDangerous
      question={`Remove ${bot}?`}
      run={async (client) => {
        await client.removeBot(bot, { pool });
        location.assign(href(pool, "bots"));
        return `Removed ${bot}.`;
      }}
    >
      <p>
        For a machine that is gone: its running tasks count as lost at once. If it polls again, it is back.
      </p>
    </Action>
  );
}

const ChangePriority = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Change priority"
    needs="submit"
    question="Change its priority"
    run={async (client, fields) => {
      const move = { priority: Number(fields.get("priority")), front: fields.has("front") };
      return `Its priority is now ${(await client.moveTask(task.id, move)).priority}.`;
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

const Cancel = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Cancel task"
    needs="submit"
    isDangerous
    question={`Cancel ${task.name || task.id}?`}
    run={async (client, fields) => {
      const { state } = await client.cancelTask(task.id, { force: fields.has("force") });
      if (state === "running") return "Its bot is being told to stop.";
      return state === "canceled" ? "Canceled the task." : `It had already ended, as ${state}.`;
    }}
  >
    <p>Tasks that need it to succeed are canceled too.</p>
    {task.state === "running" && (
      <label class="tick">
        <input name="force" type="checkbox" defaultChecked={task.cancelRequested} /> End it now, without
        waiting for its bot
      </label>
    )}
  </Action>
);

const Retry = ({ task }: { task: TaskSummary }): VNode => (
  <Action
    label="Retry"
    needs="submit"
    question={`Run ${task.name || task.id} again?`}
    run={async (client, fields) => {
      const { id, dependents } = await client.retryTask(task.id, { dependents: fields.has("dependents") });
      location.assign(href(task.pool, "tasks", id));
      return `Submitted ${plural(dependents.length + 1, "new task")}.`;
    }}
  >
    <p>This submits a new task with the same request.</p>
    {task.state !== "succeeded" && (
      <label class="tick">
        <input name="dependents" type="checkbox" defaultChecked /> Also the tasks that were canceled because
        of it
      </label>
    )}
  </Action>
);

export function TaskActions({ task }: { task: TaskSummary }): VNode {
  if (isFinal(task.state)) return <Retry task={task} />;
  return (
    <>
      {task.state !== "running" && <ChangePriority task={task} />}
      <Cancel task={task} />
    </>
  );
}
