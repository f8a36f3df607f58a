import { Cluster, Command, type Redis } from "ioredis";
import { type Client, nodeAt, ownerOf } from "./redis-clients.ts";

export const WAIT_MS = 1000;

/** The connection that carries the client's writes to `key`. Cluster.wait() would pick any node. */
function connectionFor(client: Client, key: string): Redis {
  if (!(client instanceof Cluster)) return client;
  const node = nodeAt(client, ownerOf(client, key));
  if (node.status !== "ready") throw new Error("The Redis primary changed before a write was confirmed.");
  return node;
}

/**
 * Call the result as soon as a write's reply has come. Replies come in order, so a WAIT that is
 * still unanswered then was sent after that write, and serves for it too.
 */
export function replicaConfirmation(client: Client, minReplicas: number): (key: string) => Promise<void> {
  const latestWait = new WeakMap<Redis["stream"], Command>();

  return async (key) => {
    if (minReplicas === 0) return;
    const node = connectionFor(client, key);
    const { stream } = node;
    let wait = latestWait.get(stream);
    if (!wait || wait.isSettled) {
      wait = new Command("wait", [minReplicas, WAIT_MS]);
      latestWait.set(stream, wait);
      node.sendCommand(wait);
    }
    const confirmed = (await wait.promise) as number;
    // A WAIT resent on a new connection says nothing about what the old one wrote.
    if (node.stream !== stream) throw new Error("Redis reconnected before a write was confirmed.");
    if (confirmed < minReplicas)
      throw new Error(`Only ${confirmed} of ${minReplicas} Redis replicas confirmed a write.`);
  };
}
