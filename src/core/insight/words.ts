// Small pieces of the sentences that explain a wait.
import type { Dimensions } from "../../protocol/match.ts";
import { toAmount } from "../units.ts";

export const quote = (text: string): string => JSON.stringify(text);

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** As the command line takes it: `os=linux`, `cores>=8`, `arch!=arm64`. */
export function needText(key: string, value: string): string {
  if (value.includes("|")) return `${key}=${value}`;
  return value.startsWith("!")
    ? `${key}!=${value.slice(1)}`
    : `${key}${/^[<>]/.test(value) ? "" : "="}${value}`;
}

/** As the command line takes it: `gpu=1`. */
export const amountText = (resource: string, units: number): string => `${resource}=${toAmount(units)}`;

/** A sentence, to follow the start of another. */
export const continued = (sentence: string): string => sentence[0]!.toLowerCase() + sentence.slice(1);

/** The first few, and how many more there are. */
export function listed(items: string[], total = items.length): string {
  const shown = items.slice(0, 3);
  return new Intl.ListFormat("en").format(
    total > shown.length ? [...shown, `${total - shown.length} more`] : shown,
  );
}

export function needsText(needs: Dimensions): string {
  return listed(
    Object.entries(needs).flatMap(([key, values]) => values.map((value) => needText(key, value))),
  );
}

export function duration(ms: number): string {
  const secs = Math.max(Math.ceil(ms / 1000), 1);
  if (secs < 120) return counted(secs, "second");
  return secs < 7200 ? counted(Math.round(secs / 60), "minute") : counted(Math.round(secs / 3600), "hour");
}

export function botNames<T extends { name: string }>(
  bots: T[],
  remark: (bot: T) => string = () => "",
): string {
  return listed(
    bots.slice(0, 3).map((bot) => quote(bot.name) + remark(bot)),
    bots.length,
  );
}

export const aheadClause = (ahead: number): string =>
  ahead === 0
    ? "this task is next in line"
    : `${counted(ahead, "task")} ${ahead === 1 ? "is" : "are"} ahead of it`;
