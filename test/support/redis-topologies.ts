import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "./network.ts";
import { type RedisSetUp, startRedis, type TestRedis } from "./redis.ts";

/** For states that Redis announces to nobody. A check that throws counts as "not yet". */
export async function until<T>(what: string, check: () => T | Promise<T>, seconds = 45) {
  const deadline = Date.now() + seconds * 1000;
  for (let cause: unknown; ; await sleep(50)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`, { cause });
  }
}

const info = async (node: TestRedis) => String(await node.call("info", "replication"));
const isPrimary = async (node: TestRedis) => (await info(node)).includes("role:master");
const onlineReplicas = async (node: TestRedis) => (await info(node)).match(/state=online/g)?.length ?? 0;
const everyNode = async (nodes: TestRedis[], check: (node: TestRedis) => Promise<boolean>) =>
  (await Promise.all(nodes.map(check))).every(Boolean);
const addresses = (nodes: TestRedis[]) => nodes.map(({ port }) => `127.0.0.1:${port}`).join(",");
const times = <T>(count: number, make: () => Promise<T>) => Promise.all(Array.from({ length: count }, make));

const QUICK_SYNC = { "repl-diskless-sync-delay": 0, "repl-ping-replica-period": 1 };

export type SentinelGroup = Awaited<ReturnType<typeof startSentinelGroup>>;

/** A primary with two replicas, watched by one Sentinel. */
export async function startSentinelGroup({ tls }: Pick<RedisSetUp, "tls"> = {}) {
  const first = await startRedis({ port: await freePort(), config: QUICK_SYNC, tls });
  const config = { ...QUICK_SYNC, replicaof: `127.0.0.1 ${first.port}` };
  const nodes = [first, ...(await times(2, async () => startRedis({ port: await freePort(), config, tls })))];
  await until("the replicas are online", async () => (await onlineReplicas(first)) === 2);
  const sentinel = await startRedis({
    port: await freePort(),
    sentinel: true,
    tls,
    config: {
      "sentinel monitor main": `127.0.0.1 ${first.port} 1`,
      "sentinel down-after-milliseconds main": 2500,
      "sentinel failover-timeout main": 5000,
      "sentinel parallel-syncs main": 2,
    },
  });

  async function primary() {
    const [, port] = (await sentinel.call("sentinel", "get-master-addr-by-name", "main")) as string[];
    return nodes.find((node) => node.port === Number(port))!;
  }

  async function sentinelSeesBothReplicas() {
    const replicas = (await sentinel.call("sentinel", "replicas", "main")) as string[][];
    const isSound = (fields: string[]) => fields[fields.indexOf("flags") + 1] === "slave";
    return replicas.filter(isSound).length === 2;
  }

  const whole = () =>
    until("the Sentinel group is whole", async () => {
      return (await onlineReplicas(await primary())) === 2 && sentinelSeesBothReplicas();
    });

  await whole();
  return {
    url: `redis+sentinel://${addresses([sentinel])}/main`,
    nodes,
    primary,
    whole,
    /** Kills or freezes the primary until a replica has its place, then brings it back as a replica. */
    async failOver(how: "kill" | "pause") {
      const old = await primary();
      await old[how]();
      const next = await until("a replica is promoted", async () => {
        const node = await primary();
        return node !== old && (await onlineReplicas(node)) === 1 && node;
      });
      await (how === "kill" ? old.restart() : old.resume());
      // Sentinel would do this too, some ten seconds later.
      await old.call("replicaof", "127.0.0.1", next.port);
      await whole();
    },
    stop: () => Promise.all([sentinel, ...nodes].map((node) => node.stop())),
  };
}

export type RedisCluster = Awaited<ReturnType<typeof startCluster>>;

/** Three primaries, each with a replica unless `replicas` is false. */
export async function startCluster({
  replicas = true,
  tls,
}: Pick<RedisSetUp, "tls"> & { replicas?: boolean } = {}) {
  const busPorts = new Map<TestRedis, number>();
  const nodes = await times(replicas ? 6 : 3, async () => {
    const busPort = await freePort();
    const config = {
      ...QUICK_SYNC,
      "cluster-enabled": "yes",
      "cluster-port": busPort,
      "cluster-node-timeout": 2000,
      "cluster-replica-validity-factor": 0,
      "cluster-allow-replica-migration": "no",
    };
    const node = await startRedis({ port: await freePort(), config, tls });
    busPorts.set(node, busPort);
    return node;
  });
  const idOf = async (node: TestRedis) => String(await node.call("cluster", "myid"));

  for (const [index, node] of nodes.entries()) {
    await node.call("cluster", "set-config-epoch", index + 1);
    if (index >= 3) continue;
    const [from, to] = [index, index + 1].map((third) => Math.round((third * 16_384) / 3));
    await node.call("cluster", "addslotsrange", from!, to! - 1);
  }
  for (const [index, node] of nodes.entries())
    for (const other of nodes.slice(0, index))
      await node.call("cluster", "meet", "127.0.0.1", other.port, busPorts.get(other)!);
  for (const [index, node] of nodes.slice(3).entries())
    await until("a replica is attached", async () =>
      node.call("cluster", "replicate", await idOf(nodes[index]!)),
    );

  async function isSound(node: TestRedis) {
    const view = String(await node.call("cluster", "nodes"));
    if (/fail|handshake/.test(view) || view.match(/master/g)?.length !== 3) return false;
    if (!String(await node.call("cluster", "info")).includes("cluster_state:ok")) return false;
    return !replicas || !(await isPrimary(node)) || (await onlineReplicas(node)) === 1;
  }
  const whole = () => until("the Cluster is whole", () => everyNode(nodes, isSound));

  async function ownerOf(slot: number, asked = nodes[0]!) {
    const ranges = (await asked.call("cluster", "slots")) as [number, number, [string, number]][];
    const [, , [, port]] = ranges.find(([from, to]) => from <= slot && slot <= to)!;
    return nodes.find((node) => node.port === port)!;
  }

  async function primaries() {
    const roles = await Promise.all(nodes.map(isPrimary));
    return nodes.filter((_, index) => roles[index]);
  }

  await whole();
  return {
    url: `redis+cluster://${addresses(nodes)}`,
    nodes,
    primaries,
    ownerOf,
    whole,
    /** The slot of a pool's keys, whose hash tag is its name. */
    async slotOf(pool: string) {
      const keys = await Promise.all((await primaries()).map((node) => node.call("keys", `*{${pool}}*`)));
      return Number(await nodes[0]!.call("cluster", "keyslot", (keys.flat() as string[])[0]!));
    },
    /** Kills the slot's primary until its replica has its place, then brings it back. */
    async failOver(slot: number) {
      const old = await ownerOf(slot);
      const witness = nodes.find((node) => node !== old);
      await old.kill();
      await until("a replica is promoted", async () => (await ownerOf(slot, witness)) !== old);
      await old.restart();
      await whole();
    },
    /** Moves a slot a few keys at a time, so that calls meet it half moved. */
    async moveSlot(slot: number) {
      const source = await ownerOf(slot);
      const [target, bystander] = (await primaries()).filter((node) => node !== source) as [
        TestRedis,
        TestRedis,
      ];
      await target.call("cluster", "setslot", slot, "importing", await idOf(source));
      await source.call("cluster", "setslot", slot, "migrating", await idOf(target));
      for (let batch = 1; ; batch *= 2) {
        const keys = (await source.call("cluster", "getkeysinslot", slot, batch)) as string[];
        if (keys.length === 0) break;
        await source.call("migrate", "127.0.0.1", target.port, "", 0, 10_000, "keys", ...keys);
        await sleep(50);
      }
      for (const node of [target, source, bystander])
        await node.call("cluster", "setslot", slot, "node", await idOf(target));
      await until("every node knows the new owner", () =>
        everyNode(nodes, async (node) => (await ownerOf(slot, node)) === target),
      );
    },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  };
}
