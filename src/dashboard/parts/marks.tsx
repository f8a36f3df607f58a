import type { ComponentChildren, VNode } from "preact";
import type {
  AttemptOutcome,
  BotState,
  Dimensions,
  NamedTask,
  TaskState,
  WaitReason,
} from "../../protocol/index.ts";
import { ago, dateTime, number, titleOf, WAIT_REASONS } from "../format.ts";
import { href, type Query } from "../state/route.ts";

export type Tone = "good" | "bad" | "warn" | "busy" | "wait" | "plain";
type State = TaskState | BotState | AttemptOutcome;

export const STATE_TONES: Record<State, Tone> = {
  blocked: "plain",
  queued: "wait",
  running: "busy",
  succeeded: "good",
  failed: "bad",
  canceled: "plain",
  expired: "warn",
  bot_error: "warn",
  bot_lost: "warn",
  timeout: "bad",
  idle: "good",
  busy: "busy",
  draining: "warn",
  offline: "plain",
};

const REASON_TONES: Partial<Record<WaitReason, Tone>> = {
  no_bots: "bad",
  no_matching_bot: "bad",
  too_large: "bad",
  paused: "warn",
  bots_draining: "warn",
  bots_cooling_off: "warn",
  group_limit: "warn",
  no_controller: "warn",
  ready: "good",
};

export const toneOfReason = (reason: WaitReason): Tone => REASON_TONES[reason] ?? "wait";

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const StateBadge = ({ state }: { state: State }): VNode => (
  <Badge tone={STATE_TONES[state]}>{state.replace("_", " ")}</Badge>
);

export const ReasonBadge = ({ reason }: { reason: WaitReason }): VNode => (
  <Badge tone={toneOfReason(reason)}>{WAIT_REASONS[reason]}</Badge>
);

interface ChipsProps {
  pairs: Dimensions | Record<string, string>;
  /** What to say when there are none. */
  none?: string;
  most?: number;
  /** Keys to pick out. */
  marked?: string[];
  linkTo?(key: string, value: string): string;
}

/** Dimensions or tags. */
export function Chips({ pairs, none = "–", most = Infinity, marked, linkTo }: ChipsProps): VNode {
  const entries = Object.entries<string | string[]>(pairs);
  const Chip = linkTo ? "a" : "span";
  if (entries.length === 0) return <span class="muted">{none}</span>;
  return (
    <span class="chips">
      {entries.slice(0, most).map(([key, values]) => {
        const text = [values].flat().join(", ");
        return (
          <Chip
            key={key}
            class={marked?.includes(key) ? "chip marked" : "chip"}
            href={linkTo?.(key, text)}
            title={`${key}: ${text}`}
          >
            <bdi class="muted">{key}</bdi> <bdi>{text}</bdi>
          </Chip>
        );
      })}
      {entries.length > most && <span class="muted small">+{entries.length - most}</span>}
    </span>
  );
}

/** How much of a limit is taken. With `warns`, reaching it is shown as trouble. */
export function Meter({ used, limit, warns }: { used: number; limit: number; warns?: boolean }): VNode {
  const share = limit > 0 ? Math.min(used / limit, 1) : 0;
  return (
    <span class={`meter ${warns && used >= limit ? "warn" : "busy"}`}>
      <span class="track" aria-hidden="true">
        <span style={{ width: `${share * 100}%` }} />
      </span>
      <span>
        {number(used)} <span class="muted">/ {number(limit)}</span>
      </span>
    </span>
  );
}

export const Ago = ({ time }: { time: string }): VNode => (
  <time dateTime={time} title={dateTime(time)}>
    {ago(time)}
  </time>
);

export const BotLink = ({ pool, bot }: { pool: string; bot: string }): VNode => (
  <a class="name" href={href(pool, "bots", bot)} title={bot}>
    {bot}
  </a>
);

type TaskLinkProps = Pick<NamedTask, "id"> & Partial<NamedTask> & { pool: string; query?: Query };

export function TaskLink({ pool, query, ...task }: TaskLinkProps): VNode {
  const title = titleOf(task);
  return (
    <a
      class={title === task.id ? "name task mono" : "name task"}
      href={href(pool, "tasks", task.id, query)}
      title={title}
    >
      {title}
    </a>
  );
}
