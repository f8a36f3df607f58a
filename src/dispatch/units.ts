// Users speak in seconds and costs; the engine in milliseconds and thousandths.
import { COST_UNIT } from "../rules/policy.ts";

/** A positive duration never rounds to none. */
export const toMs = (secs: number): number => (secs > 0 ? Math.max(Math.round(secs * 1000), 1) : 0);
export const toSecs = (ms: number): number => Math.round(ms) / 1000;
export const toUnits = (amount: number): number => Math.round(amount * COST_UNIT);
export const toAmount = (units: number): number => units / COST_UNIT;

export const toTime = (ms: number): string => new Date(ms).toISOString();
export const toTimeOrNull = (ms: number | undefined): string | null => (ms === undefined ? null : toTime(ms));
