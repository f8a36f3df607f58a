import { COST_UNIT } from "./policy.ts";

/**
 * A lane is the part of a queue whose tasks the rules cannot tell apart, so that its head speaks for all
 * behind it. Its id spells out what they share. Most queues have one plain lane, named by the hash alone.
 */
export interface LaneTraits {
  queue: string;
  cost: number;
  runsOnControl: boolean;
  avoid?: string;
  /** Only in a fair pool. */
  owner?: string;
  /** A digest of the tasks' wishes. */
  prefer?: string;
}

export const QUEUE_HASH_LENGTH = 16;

/** The id of any lane but the plain one. Names hold no tabs. */
export function formatLane(traits: LaneTraits): string {
  const { queue, cost, runsOnControl, avoid, owner, prefer } = traits;
  const costText = cost === COST_UNIT ? "" : `${cost}`;
  return `${queue}\t${costText}\t${runsOnControl ? "c" : ""}\t${avoid ?? ""}\t${prefer ?? ""}\t${owner ?? ""}`;
}

export function queueOfLane(id: string): string {
  return id.length === QUEUE_HASH_LENGTH ? id : id.substring(0, QUEUE_HASH_LENGTH);
}

function unlessEmpty(text: string | undefined): string | undefined {
  return text === "" ? undefined : text;
}

export function parseLane(id: string): LaneTraits {
  if (id.length === QUEUE_HASH_LENGTH) return { queue: id, cost: COST_UNIT, runsOnControl: false };
  const parts = id.split("\t");
  return {
    queue: parts[0]!,
    cost: parts[1] === "" ? COST_UNIT : Number(parts[1]),
    runsOnControl: parts[2] === "c",
    avoid: unlessEmpty(parts[3]),
    prefer: unlessEmpty(parts[4]),
    owner: unlessEmpty(parts[5]),
  };
}
