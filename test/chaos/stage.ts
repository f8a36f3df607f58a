import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN_TOKEN, httpApi } from "../production/http.ts";
import { freePort, startProxy } from "../support/network.ts";
import { spawnServer } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { startCluster, startSentinelGroup } from "../support/redis-topologies.ts";
import { POOLS } from "./load.ts";
import type { Random } from "./random.ts";

/** Each fault breaks something, and resolves once that is back. */
export type Faults = Record<string, (random: Random) => Promise<unknown>>;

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

/** A server behind a proxy, which clients reach through `api`. */
async function startNode(redisUrl: string, violations: string[]) {
  const port = await freePort();
  const setUp = { port, args: ["--redis", redisUrl], env: { MUSTER_ADMIN_TOKEN: ADMIN_TOKEN } };
  let server = await spawnServer(setUp);
  const proxy = await startProxy({ host: "127.0.0.1", port });

  async function end(signal: "SIGKILL" | "SIGTERM") {
    const hadCrashed = !server.child.kill(signal);
    server.child.kill("SIGCONT");
    const exitCode = await server.exited;
    await server.stop();
    if (hadCrashed || (signal === "SIGTERM" && exitCode !== 0))
      violations.push(`a server exited with ${exitCode}:\n${server.output().slice(-2000)}`);
  }

  return {
    api: httpApi(`http://127.0.0.1:${proxy.port}`, ADMIN_TOKEN),
    dropReplies: proxy.dropReplies,
    async restart(signal: "SIGKILL" | "SIGTERM") {
      await end(signal);
      server = await spawnServer(setUp);
    },
    async pause(random: Random) {
      server.child.kill("SIGSTOP");
      await outage(random);
      server.child.kill("SIGCONT");
    },
    stop: () => end("SIGTERM").finally(proxy.stop),
  };
}

/** Two servers on one of the stores, and all that can go wrong with them. */
export async function startStage(topology: Topology, violations: string[]) {
  const store = await TOPOLOGIES[topology]();
  const servers = await Promise.all([startNode(store.url, violations), startNode(store.url, violations)]);
  const serverFaults: Faults = {
    "kill a server": (random) => random.pick(servers).restart("SIGKILL"),
    "kill every server": () => Promise.all(servers.map((server) => server.restart("SIGKILL"))),
    "restart a server": (random) => random.pick(servers).restart("SIGTERM"),
    "pause a server": (random) => random.pick(servers).pause(random),
    "drop replies to clients": (random) => random.pick(servers).dropReplies(random.between(5, 30)),
  };
  return {
    redisUrl: store.url,
    apis: servers.map((server) => server.api),
    storeFaults: store.faults,
    serverFaults,
    async stop() {
      await Promise.all(servers.map((server) => server.stop()));
      await store.stop();
    },
  };
}
