import type { ComponentChildren, VNode } from "preact";
import type { SomeTasks } from "../../protocol/index.ts";
import { number } from "../format.ts";
import { type Read, useLive } from "../state/live.ts";
import { outage } from "../state/session.ts";
import { useConfirmable } from "./action.tsx";
import { TaskLink } from "./marks.tsx";

const PREVIEW_MS = 1000;

interface PreviewProps<T> {
  read: Read<T>;
  /** What `read` depends on. */
  subject?: unknown[];
  isPossible?(found: T): boolean;
  children(found: T): ComponentChildren;
}

/** The part of a dialog that says what would happen now. Nothing can be confirmed until that is known. */
export function Preview<T>({ read, subject = [], isPossible, children }: PreviewProps<T>): VNode {
  const { data, error, isBehind } = useLive(read, subject, PREVIEW_MS);
  const lost = outage.use();
  useConfirmable(data !== undefined && !isBehind && !lost && (isPossible?.(data) ?? true));
  return (
    <div class="preview" aria-live="polite">
      {data !== undefined && children(data)}
      {data === undefined && !error && !lost && <p>Asking the server what this would do…</p>}
      {(error ?? lost) && (
        <p class="problem">{error?.message ?? `This may be out of date. ${lost!.message}`}</p>
      )}
    </div>
  );
}

/** A sentence about some tasks, and the first of them. Nothing if there are none. */
export function Affected(props: {
  pool: string;
  tasks: SomeTasks;
  children: ComponentChildren;
}): VNode | null {
  const { pool, tasks, children } = props;
  if (tasks.count === 0) return null;
  const unnamed = tasks.count - tasks.first.length;
  return (
    <div class="affected">
      <strong>{children}</strong>
      <span class="row small">
        {tasks.first.map((task) => (
          <TaskLink key={task.id} pool={pool} {...task} />
        ))}
        {unnamed > 0 && <span class="muted">and {number(unnamed)} more</span>}
      </span>
    </div>
  );
}
