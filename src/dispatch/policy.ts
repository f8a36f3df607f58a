import type { PoolSettings } from "../protocol/index.ts";
import type { Policy } from "../rules/policy.ts";
import { bare } from "./digest.ts";
import { toMs, toUnits } from "./units.ts";

export function policyOf(settings: PoolSettings): Policy {
  const costs = Object.entries(settings.costs).map(([kind, cost]) => [kind, toUnits(cost)]);
  return {
    order: settings.order,
    agingMs: settings.agingSecs === null ? undefined : toMs(settings.agingSecs),
    paused: settings.paused,
    maxWaiting: settings.maxWaiting,
    retentionMs: toMs(settings.retentionSecs),
    retentionTasks: settings.retentionTasks,
    botTimeoutMs: toMs(settings.botTimeoutSecs),
    runAlone: settings.oversize === "runAlone",
    costs: bare(Object.fromEntries(costs) as Record<string, number>),
    weights: bare(settings.weights),
    controlCost: toUnits(settings.controlCost),
    groups: Object.values(settings.groups).map(({ dimensions, of, maxRunning, budget }) => ({
      dimensions: bare(dimensions),
      of,
      maxRunning: maxRunning ?? undefined,
      budget: budget === null ? undefined : toUnits(budget),
    })),
    maxOutputBytes: settings.maxOutputBytes,
    hasWebhook: settings.webhook !== null,
  };
}
