import { setTimeout as sleep } from "node:timers/promises";
import { startProxy } from "../support/network.ts";
import { startRedis } from "../support/redis.ts";
import { startCluster, startSentinelGroup, until } from "../support/redis-topologies.ts";
import { POOLS } from "./load.ts";
import type { Random } from "./random.ts";
import { type ChaosServer, startChaosServer } from "./server.ts";

/** Each fault breaks something, and resolves once that is back. */
type Faults = Record<string, (random: Random) => Promise<unknown>>;

interface Store {
  url: string;
  faults: Faults;
  stop(): unknown;
}

/** Short enough to pass unnoticed, or longer than a lease and every timeout. */
const outage = (random: Random) => sleep(random.pick([100, 700, 4500]));

async function singleRedis(): Promise<Store> {
  const redis = await startRedis({ config: { appendfsync: "always" } });
  const proxy = await startProxy({ path: redis.socket });
  return {
    url: `redis://127.0.0.1:${proxy.port}`,
    faults: {
      "kill Redis": async (random) => {
        await redis.kill();
        await outage(random);
        await redis.restart();
      },
      "pause Redis": async (random) => {
        redis.pause();
        await outage(random);
        redis.resume();
      },
      "drop replies from Redis": async (random) => {
        for (let left = random.between(2, 8); left > 0; left--)
          await proxy.dropReplies(1).then(() => sleep(60));
      },
      "flush scripts": () => redis.call("script", "flush"),
    },
    stop: () => Promise.all([proxy.stop(), redis.stop()]),
  };
}

async function sentinel(): Promise<Store> {
  const group = await startSentinelGroup();
  return {
    ...group,
    faults: {
      "kill the primary": () => group.failOver("kill"),
      "pause the primary until it is replaced": () => group.failOver("pause"),
      "flush scripts": async () => (await group.primary()).call("script", "flush"),
    },
  };
}

async function cluster(): Promise<Store> {
  const nodes = await startCluster();
  const busySlot = (random: Random) => nodes.slotOf(random.pick(POOLS));
  return {
    ...nodes,
    faults: {
      "kill a primary": async (random) => nodes.failOver(await busySlot(random)),
      "move a busy slot": async (random) => nodes.moveSlot(await busySlot(random)),
      "flush scripts": () => Promise.all(nodes.nodes.map((node) => node.call("script", "flush"))),
    },
  };
}

export const TOPOLOGIES = { single: singleRedis, sentinel, cluster };
export type Topology = keyof typeof TOPOLOGIES;

function faultsOf(servers: ChaosServer[]): Faults {
  const leaderOf = (pool: string) =>
    servers.reduce((a, b) => (b.tookLeadAt(pool) > a.tookLeadAt(pool) ? b : a));
  const aLeader = (random: Random) => leaderOf(random.pick(POOLS));
  /** It comes back with requests in hand, once its successor has been at work for a while. */
  async function untilReplaced(how: "freeze" | "cutOff", random: Random) {
    const pool = random.pick(POOLS);
    const leader = leaderOf(pool);
    await leader[how](async () => {
      await until(`another server leads ${pool}`, () => leaderOf(pool) !== leader);
      await sleep(random.pick([0, 300, 1500]));
    });
  }
  return {
    "kill a leader": (random) => aLeader(random).restart("SIGKILL"),
    "kill every server": () => Promise.all(servers.map((server) => server.restart("SIGKILL"))),
    "restart a leader": (random) => aLeader(random).restart("SIGTERM"),
    "pause a server": (random) => random.pick(servers).freeze(() => outage(random)),
    "freeze a leader until it is replaced": (random) => untilReplaced("freeze", random),
    "cut a leader off from Redis until it is replaced": (random) => untilReplaced("cutOff", random),
    "drop replies to clients": (random) => random.pick(servers).dropReplies(random.between(5, 30)),
  };
}

/** Each fault of the store, with a fault of the servers that begins a little before or after it. */
function pairsOf(storeFaults: Faults, serverFaults: Faults, random: Random): Faults {
  const partners = random.shuffled(Object.entries(serverFaults));
  const pairs = Object.entries(storeFaults).map(([name, inject], at) => {
    const [partnerName, partner] = partners[at]!;
    const both = (random: Random) =>
      Promise.all([inject, partner].map((each) => sleep(random.between(0, 500), random.fork()).then(each)));
    return [`${name}, and ${partnerName}`, both];
  });
  return Object.fromEntries(pairs);
}

/** Three servers on one of the stores, so that two can race for a lead, and all that can go wrong with them. */
export async function startStage(topology: Topology, violations: string[]) {
  const store = await TOPOLOGIES[topology]();
  const servers = await Promise.all([1, 2, 3].map(() => startChaosServer(store.url, violations)));
  const serverFaults = faultsOf(servers);
  return {
    redisUrl: store.url,
    apis: servers.map((server) => server.api),
    /** Rounds of the store's faults, then the servers', then pairs, each group in a seeded order. */
    *faults(random: Random) {
      for (;;)
        for (const group of [store.faults, serverFaults, pairsOf(store.faults, serverFaults, random)])
          yield* random.shuffled(Object.entries(group));
    },
    async stop() {
      await Promise.all(servers.map((server) => server.stop()));
      await store.stop();
    },
  };
}
