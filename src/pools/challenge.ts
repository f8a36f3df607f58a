// Whether a pool's leader is still there. Time decides only how soon another server takes over: the fence keeps
// a wrong guess from doing harm.
import type { Lead, Link } from "../store/link.ts";
import type { PoolKeys } from "../store/pool/keys.ts";
import { pause } from "./host.ts";
import { KNOCK } from "./relaying/messages.ts";

/** A subscriber is also missing for a moment at each reconnect and slot move. */
const UNHEARD_MS = 120;
/** How long a leader that has a subscription may leave a knock unanswered. */
const SILENT_MS = 1500;
const KNOCK_EVERY_MS = 30;
/** A longer round says that Redis or this server stalled, which the leader is not to blame for. */
const LONGEST_ROUND_MS = 200;

export interface Verdict {
  /** The header as it was last seen. */
  seen: Lead;
  isVacant: boolean;
}

/** Knocks until the leader raises its beat, is replaced, or has had its time. */
export async function challenge(link: Link, keys: PoolKeys, first: Lead): Promise<Verdict> {
  let [silentMs, unheardMs] = [0, 0];
  for (let round = 0, seen = first; seen.token !== undefined; round++) {
    const startedAt = performance.now();
    const receivers = await link.publish(keys.channel(seen.token), KNOCK);
    await pause(Math.min(5 * 2 ** round, KNOCK_EVERY_MS));
    seen = await link.look(keys);
    if (seen.token !== first.token || seen.beat !== first.beat)
      return { seen, isVacant: seen.token === undefined };
    const ms = Math.min(performance.now() - startedAt, LONGEST_ROUND_MS);
    silentMs += ms;
    unheardMs = receivers === 0 ? unheardMs + Math.min(ms, 2 * KNOCK_EVERY_MS) : 0;
    if (silentMs >= SILENT_MS || unheardMs >= UNHEARD_MS) return { seen, isVacant: true };
  }
  return { seen: first, isVacant: true };
}
