import type { PoolSettings } from "../protocol/index.ts";
import { toMs, toUnits } from "./units.ts";

/** Those of a pool's settings that the core reads in other units. */
export interface Rules {
  agingMs: number | undefined;
  retentionMs: number;
  botTimeoutMs: number;
  runAlone: boolean;
  controlCost: number;
  costs: Map<string, number>;
  weights: Map<string, number>;
}

export function rulesOf(settings: PoolSettings): Rules {
  return {
    agingMs: settings.agingSecs === null ? undefined : toMs(settings.agingSecs),
    retentionMs: toMs(settings.retentionSecs),
    botTimeoutMs: toMs(settings.botTimeoutSecs),
    runAlone: settings.oversize === "runAlone",
    controlCost: toUnits(settings.controlCost),
    costs: new Map(Object.entries(settings.costs).map(([kind, cost]) => [kind, toUnits(cost)])),
    weights: new Map(Object.entries(settings.weights)),
  };
}
