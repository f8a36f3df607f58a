// Users speak in seconds and costs; the core in milliseconds and thousandths.

/** Costs, capacities and budgets are whole thousandths, so that ten tasks of 0.1 add up to exactly 1. */
export const COST_UNIT = 1000;
export const MINUTE_MS = 60_000;
export const HOUR_MS = 3_600_000;
export const DAY_MS = 86_400_000;

/** A positive duration never rounds to none. */
export const toMs = (secs: number): number => (secs > 0 ? Math.max(Math.round(secs * 1000), 1) : 0);
export const toSecs = (ms: number): number => Math.round(ms) / 1000;
export const toUnits = (amount: number): number => Math.round(amount * COST_UNIT);
export const toAmount = (units: number): number => units / COST_UNIT;
export const toTime = (ms: number): string => new Date(ms).toISOString();
export const toTimeOrNull = (ms: number | undefined): string | null => (ms === undefined ? null : toTime(ms));
