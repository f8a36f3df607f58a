import type { NamedTask, TaskReason, WaitReason } from "../protocol/index.ts";

const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value: number): string => EXACT.format(value);
export const compact = (value: number): string => COMPACT.format(value);
export const plural = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share: number): string => `${Math.round(share * 100)}%`;
export const mebibytes = (bytes: number): string => `${number(Math.round(bytes / 2 ** 20))} MiB`;

export const titleOf = ({ id, name, alias }: Pick<NamedTask, "id"> & Partial<NamedTask>): string =>
  name || alias || id;

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** In the two largest units. */
export function duration(secs: number | null | undefined): string {
  if (secs == null) return "–";
  if (secs <= 0) return "0s";
  if (secs < 0.9995) return `${Math.round(secs * 1000)}ms`;
  if (secs < 10) return `${Number(secs.toFixed(1))}s`;
  const index = UNITS.findIndex(([, size]) => secs >= size);
  const [unit, size] = UNITS[index]!;
  const smaller = UNITS[index + 1];
  const rest = smaller ? Math.floor((secs % size) / smaller[1]) : 0;
  return `${Math.floor(secs / size)}${unit}${rest ? ` ${rest}${smaller![0]}` : ""}`;
}

/** Until now, if there is no end. */
export const secsBetween = (start: string, end?: string | null): number =>
  ((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000;

export function ago(time: string): string {
  const secs = Math.floor(secsBetween(time));
  return secs < 2 ? "just now" : `${duration(secs).split(" ")[0]} ago`;
}

export const dateTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

export const clockTime = (ms: number): string =>
  new Date(ms).toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

export const WAIT_REASONS: Record<WaitReason, string> = {
  not_waiting: "Not waiting",
  dependencies: "Waits for other tasks",
  delayed: "Delayed",
  concurrency: "Waits for its concurrency key",
  paused: "Pool is paused",
  no_bots: "No live bots",
  no_matching_bot: "No matching bot",
  too_large: "Too large to fit",
  bots_draining: "Bots are draining",
  bots_cooling_off: "Bots are cooling off",
  avoiding_bot: "Waits for another bot",
  group_limit: "Group at its limit",
  no_controller: "No controller has room",
  reserved: "Bots are reserved",
  bots_busy: "Bots are busy",
  ready: "Ready to start",
};

export const END_REASONS: Record<TaskReason, string> = {
  queue_timeout: "No bot took it before its queue timeout.",
  no_matching_bot: "No live bot matched its needs.",
  timeout: "It ran past its timeout.",
  bot_lost: "Its bot fell silent or went away.",
  bot_error: "Its bot reported a fault of the machine.",
  requested: "Somebody canceled it.",
  superseded: "A newer holder of its concurrency key replaced it.",
  dependency_failed: "A task that it depends on did not succeed.",
  reused: "It took the result of an identical task.",
};
