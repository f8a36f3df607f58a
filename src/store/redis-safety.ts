import type { Redis } from "ioredis";

export interface Durability {
  minReplicas: number;
  allowVolatile: boolean;
}

type Info = Record<string, string | undefined>;

/** INFO, because hosted services often disable CONFIG. */
export async function readInfo(node: Redis, ...sections: string[]): Promise<Info> {
  const lines = (await node.info(...sections)).matchAll(/^(\w+):(.*)$/gm);
  return Object.fromEntries([...lines].map(([, name, value]) => [name, value]));
}

/** Those that are syncing or frozen too: they may yet confirm, so they are no reason not to start. */
const countReplicas = (info: Info): number => Number(info.connected_slaves ?? 0);

/** Why tasks would not be safe on this primary, and what to change; undefined if they would be. */
export function findHazard(info: Info, inCluster: boolean, durability: Durability): string | undefined {
  const replicas = countReplicas(info);
  if ((info.redis_mode ?? info.server_mode) === "sentinel")
    return "is a Sentinel. Use --redis redis+sentinel://HOSTS/NAME";
  if (parseInt(info.redis_version ?? "") < 7)
    return `is version ${info.redis_version}. Muster needs Redis 7.0 or later, or Valkey`;
  if (info.cluster_enabled === "1" && !inCluster)
    return "is part of a Cluster. Use --redis redis+cluster://HOSTS";
  if (info.role === "slave") return "is a replica. Give --redis the primary's address";
  if (info.maxmemory_policy?.startsWith("allkeys"))
    return `may evict tasks (maxmemory-policy is ${info.maxmemory_policy}). Set maxmemory-policy to noeviction`;
  if (info.aof_enabled !== "1" && replicas === 0 && !durability.allowVolatile)
    return (
      "has no append-only file and no replica, so a restart would lose tasks. " +
      "Set appendonly to yes, or accept that with --allow-volatile-redis"
    );
  if (replicas < durability.minReplicas)
    return (
      `has ${replicas} of the ${durability.minReplicas} replicas that must confirm each write. ` +
      "Add a replica, or lower --min-replicas"
    );
  return undefined;
}
