import type { Placement } from "../changes.ts";
import { parseDimensions } from "../digest.ts";
import type { Bot } from "../fleet/bot.ts";
import type { Timer } from "../timers.ts";
import type { Lane } from "./lane.ts";
import { Needs } from "./needs.ts";

export const SAMPLES_KEPT = 50;

export interface QueueRecord {
  needs: string;
  samples: Placement[];
  emptiedAt: number;
}

/** The tasks with the same needs. A dry run makes one that the pool does not keep. */
export class Queue {
  readonly hash: string;
  /** Its needs as JSON. */
  readonly text: string;
  readonly needs: Needs;
  /** Those that have tasks, by key. */
  readonly lanes = new Map<string, Lane>();
  /** The values under which the index has its lanes. */
  filedUnder: string[] = [];
  queued = 0;
  running = 0;
  /** The cost that runs. */
  used = 0;
  resourcesUsed: Map<string, number> | undefined;
  /** Its latest placements, oldest first. Up to twice as many as are shown. */
  samples: Placement[] = [];
  emptiedAt = 0;
  timer: Timer | undefined;
  /** The last live bot that was found to match, and the lanes that the fleet as it now is has none for. */
  matchedBy: Bot | undefined;
  unmatched: { fleetVersion: number; keys: Set<string> } | undefined;

  constructor(hash: string, text: string) {
    this.hash = hash;
    this.text = text;
    this.needs = new Needs(parseDimensions(text));
  }

  get isActive(): boolean {
    return this.queued + this.running > 0;
  }

  toJSON(): QueueRecord {
    return { needs: this.text, samples: this.samples.slice(-SAMPLES_KEPT), emptiedAt: this.emptiedAt };
  }
}
