import type { PoolSettings } from "../../protocol/index.ts";
import type { Curve } from "../../simulator/curve.ts";

/** A browser holds and replays this many without strain. */
export const MOST_TASKS = 50_000;

export interface WhatIf {
  pool: string;
  sinceSecs: number;
  like?: string;
  order?: PoolSettings["order"];
}

export type WorkerRequest = WhatIf & { url: string; token: string };

/** Each message from the worker adds to this. */
export interface Progress {
  tasksRead: number;
  curve?: Curve;
  problem?: string;
}
