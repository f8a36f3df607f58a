// What can go wrong, each chosen and timed by the world's seed.
import type { Mishap, Traffic } from "./world/link.ts";
import type { Server } from "./world/server.ts";
import type { World } from "./world/world.ts";

export interface Fault {
  /** Which requests it may cost a 503: none, those under way as it strikes, or any until it is over. */
  fails: "none" | "under way" | "any";
  /** Resolves when it is over. */
  strike(world: World, victim: Server): Promise<unknown>;
}

/** Some of one sort of traffic, for a while, of the victim or of every server. */
function sometimes(fails: Fault["fails"], traffics: Traffic[], mishaps: Mishap[]): Fault {
  return {
    fails,
    strike(world, victim) {
      const { random } = world;
      const [share, isForAll] = [random.pick([0.1, 0.3, 0.7]), random.chance(0.5)];
      return world.troubleFor(random.pick([5, 50, 500]), (traffic, server) =>
        traffics.includes(traffic) && (isForAll || server === victim.name) && random.chance(share)
          ? random.pick(mishaps)
          : undefined,
      );
    },
  };
}

/** There is always a server left to ask. */
const replacing = (end: (victim: Server) => unknown) => async (world: World, victim: Server) => {
  if (world.awake.length < 2) await world.addServer();
  if (!victim.isListening) return;
  await end(victim);
  await world.time.sleep(world.random.between(0, 300));
  await world.addServer();
};

const outageMs = ({ random }: World) =>
  random.pick([30, 300, 1400, 1700, 2000, 3500]) + random.between(0, 300);

export const FAULTS = {
  stop: { fails: "none", strike: replacing((victim) => victim.stop()) },
  crash: { fails: "under way", strike: replacing((victim) => victim.crash()) },
  freeze: { fails: "under way", strike: (world, victim) => victim.freeze(outageMs(world)) },
  repeats: sometimes("none", ["commit", "read", "lead", "publish"], ["repeated"]),
  delays: sometimes("none", ["commit", "read", "confirm", "publish"], ["slow", "delayed"]),
  lostCommits: sometimes("any", ["commit", "read", "lead", "confirm"], ["lost", "reply lost", "late"]),
  lostMessages: sometimes("any", ["publish"], ["dropped", "unheard", "uncounted", "lost", "reply lost"]),
  cutOff: {
    fails: "any",
    strike: (world, victim) =>
      world.troubleFor(outageMs(world), (_traffic, server) => (server === victim.name ? "lost" : undefined)),
  },
  tooFewReplicas: {
    fails: "any",
    strike: (world) =>
      world.troubleFor(outageMs(world), (traffic) => (traffic === "confirm" ? "unreplicated" : undefined)),
  },
  /** A replica takes over that lacks some of what was never confirmed. */
  failover: {
    fails: "any",
    async strike(world) {
      const { store, random } = world;
      await world.troubleFor(random.pick([0, 5, 1500]), (traffic) =>
        traffic === "confirm" ? "unreplicated" : undefined,
      );
      const length = random.between(store.confirmed, store.journal.length);
      world.note(`Redis fails over, and loses ${store.journal.length - length} writes`);
      store.rollBack(length);
    },
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
export const ALL_FAULTS = Object.keys(FAULTS) as FaultName[];

/** Mostly the leader. */
export const pickVictim = (world: World) => {
  const { leading, awake, random } = world;
  return leading && awake.includes(leading) && random.chance(0.7) ? leading : random.pick(awake);
};
