// Asks a primary whether it would take Muster's writes, and leaves nothing in it.
import { Cluster, type Redis } from "ioredis";
import { addressOf, type Client, ownerOf } from "./redis-clients.ts";
import { readInfo } from "./redis-safety.ts";
import { WAIT_MS } from "./replica-confirmation.ts";

/** Why Redis takes no writes. Two with the same code are the same trouble. */
export interface Trouble {
  code: string;
  cause: string;
  fix: string;
}

/**
 * Redis refuses a script that may write before it runs it. Only replicas need a real write, so without
 * them the probe costs no fsync. The ACL is asked about one command of each kind.
 */
const PROBE = `#!lua flags=allow-oom
local key = KEYS[1]
for _, command in ipairs({
  {'set', key, 1}, {'hset', key, 1, 1}, {'sadd', key, 1}, {'zadd', key, 1, 1}, {'rpush', key, 1},
  {'unlink', key}, {'evalsha', 1, 1, key}, {'spublish', key, 1}, {'ssubscribe', key}, {'time'}, {'info'},
}) do
  local isKnown, isAllowed = pcall(redis.acl_check_cmd, unpack(command))
  if isKnown and not isAllowed then
    return redis.error_reply('NOPERM this user may not run ' .. command[1] .. ' for ' .. key)
  end
end
if ARGV[1] ~= '0' then redis.call('set', key, 1) end
return redis.call('del', key)`;

const FIXES: Record<string, string> = {
  MISCONF: "Redis cannot write to its disk: free some space or mend its directory; its own log says which",
  NOREPLICAS: "Bring back Redis's replicas, or lower its min-replicas-to-write",
  NOPERM: "Give Muster's user the ACL in docs/production.md",
  READONLY: "This Redis has become a replica: make it the primary again, or give --redis the new one",
  MASTERDOWN: "This Redis has become a replica: make it the primary again, or give --redis the new one",
  CLUSTERDOWN: "Bring back the Cluster's lost nodes, so that every slot has a primary",
  BUSY: "Another client's script holds Redis up: end it with SCRIPT KILL",
};

/** The trouble behind an error, if it is Redis's refusal of writes as such. */
export function refusalIn(error: unknown): Trouble | undefined {
  const cause = error instanceof Error ? error.message : "";
  // Inside a script, a refusal by the ACL has no code of its own.
  const isAcl = /^ERR (ACL failure in script|The user executing the script)/.test(cause);
  const code = isAcl ? "NOPERM" : (/^[A-Z]+/.exec(cause)?.[0] ?? "");
  return code in FIXES ? { code, cause, fix: FIXES[code]! } : undefined;
}

const keys = new WeakMap<Redis, string>();

/** On a Cluster, a key in one of this primary's slots. */
function keyOn(client: Client, node: Redis, prefix: string): string {
  const keyOf = (number: number): string => `${prefix}:{@probe${number}}`;
  let key = keys.get(node) ?? keyOf(0);
  if (client instanceof Cluster)
    for (let number = 0; ownerOf(client, key) !== addressOf(node); number++) key = keyOf(number);
  keys.set(node, key);
  return key;
}

async function unconfirmed(node: Redis, confirmed: number, needed: number): Promise<Trouble> {
  const info = await readInfo(node, "replication");
  const replicas = Object.keys(info).filter((name) => /^slave\d+$/.test(name));
  const syncing = replicas.filter((name) => !info[name]!.includes("state=online")).length;
  const silent = Math.max(replicas.length - syncing - confirmed, 0);
  return {
    code: "UNCONFIRMED",
    cause: `${confirmed} of the ${needed} replicas that must confirm a write did so (${syncing} syncing, ${silent} not answering)`,
    fix: "Wait for the sync, restart or add a replica, or lower --min-replicas",
  };
}

/** Rejects if the node cannot be asked. WAIT blocks the connection, so the client must have no other use. */
export async function probe(
  client: Client,
  node: Redis,
  { prefix, minReplicas }: { prefix: string; minReplicas: number },
): Promise<Trouble | undefined> {
  try {
    await node.eval(PROBE, 1, keyOn(client, node, prefix), minReplicas);
    const confirmed = minReplicas > 0 ? await node.wait(minReplicas, WAIT_MS) : 0;
    return confirmed < minReplicas ? await unconfirmed(node, confirmed, minReplicas) : undefined;
  } catch (error) {
    const { name, message } = error as Error;
    // The key's slot is being moved, which says nothing against the node.
    if (/^(ASK|TRYAGAIN) /.test(message)) return undefined;
    if (name !== "ReplyError" || /^(MOVED|LOADING|UNBLOCKED) /.test(message)) throw error;
    return refusalIn(error) ?? { code: "ERR", cause: message, fix: "See Redis's own log" };
  }
}
