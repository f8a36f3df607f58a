import { createClient, open } from "../../src/store/redis-clients.ts";
import { parseRedisUrl } from "../../src/store/redis-url.ts";
import { auditPool } from "../support/audit.ts";

/** Throws unless every counter and index of the pool equals its recount from the task records. */
export async function expectSoundPool(redisUrl: string, pool: string) {
  const client = createClient(parseRedisUrl(redisUrl));
  await open(client)
    .then(() => auditPool(client, "muster", pool))
    .finally(() => client.disconnect());
}
