import type { BotState } from "../../engine/wire/call.ts";
import type { LaneTraits } from "../../rules/lane.ts";
import type { Dimensions } from "../../rules/match.ts";
import type { Policy } from "../../rules/policy.ts";
import type { Profile } from "../../rules/profile.ts";
import type { MultiMap } from "../multimap.ts";

/** Bots with the same profile. */
export interface Kind {
  digest: string;
  text: string;
  profile: Profile;
  family: Family;
  liveBots: Set<Bot>;
  /** How many bots and polls refer to it. */
  users: number;
}

/** Kinds that differ in nothing that tasks ask about. They share the work of matching. */
export interface Family {
  digest: string;
  /** Only the values that tasks ask about. */
  profile: Profile;
  kinds: number;
  /** Open lanes that any such bot matches, and those that depend on its name. */
  lanes: Set<string>;
  personalLanes: Set<Lane>;
  /** `lanes` as a claim sends them, until they next change. */
  laneList?: string;
  /** Its live bots, grouped so that the rules treat a group's members alike. */
  cohorts: MultiMap<string, Bot>;
  liveBots: number;
}

export interface Bot extends Omit<BotState, "kind" | "profile"> {
  kind: Kind;
  cohort: string;
}

export interface Queue {
  hash: string;
  needs: Dimensions;
  /** Its needs but for `id`. */
  shared: Dimensions;
  /** Whether it has a need for `id`; and the only names that could meet it, if it lists them. */
  personal: boolean;
  pinnedTo?: string[];
  /** Whether the mirror holds it, and so keeps its `families` up to date. */
  isKept: boolean;
  /** Those that meet `shared`. Empty for a pinned queue, which is found by name. */
  families: Set<Family>;
  /** The values by which new families find it. */
  anchors: string[];
  lanes: Set<Lane>;
  groups?: { policy: Policy; indexes: number[] };
}

/** An open lane. Since the last news of it, its head may have risen and its size changed. */
export interface Lane {
  id: string;
  queue: Queue;
  traits: LaneTraits;
  head: number;
  size: number;
  wishes: Dimensions[];
}
