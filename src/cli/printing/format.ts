import type { TaskSummary } from "../../protocol/index.ts";

export function formatSecs(secs: number): string {
  const whole = Math.floor(secs);
  if (secs < 10) return `${Number(Math.max(secs, 0).toFixed(1))}s`;
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${whole % 60}s`;
  if (whole < 86_400) return `${Math.floor(whole / 3600)}h${Math.floor(whole / 60) % 60}m`;
  return `${Math.floor(whole / 86_400)}d${Math.floor(whole / 3600) % 24}h`;
}

/** Until now, if there is no end. */
export const formatSpan = (start: string, end?: string | null): string =>
  formatSecs(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000);

export const formatPairs = (pairs: Record<string, string | number | string[]>): string =>
  Object.entries(pairs)
    .map(([key, values]) => `${key}=${values}`)
    .join(" ");

export function formatState({ state, reason, cancelRequested }: TaskSummary): string {
  if (state === "running" && cancelRequested) return "running (stopping)";
  return reason ? `${state} (${reason})` : state;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
