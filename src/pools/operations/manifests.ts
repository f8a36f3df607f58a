import { unavailable } from "../../store/link.ts";
import { FIELDS_AT_ONCE } from "../../store/pool/reads.ts";
import { defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";

const listing = defineOperation("namedManifests", async ({ pool, reads, keys }): Promise<string[]> => {
  const { readers } = pool.policies.files;
  const hashes = new Set<string>();
  readers.add(hashes);
  try {
    for (let from = "-"; ;) {
      const members = await reads.one<string[]>(
        "ZRANGEBYLEX",
        keys.manifests,
        from,
        "+",
        "LIMIT",
        "0",
        String(FIELDS_AT_ONCE),
      );
      for (const member of members) hashes.add(member.slice(0, member.indexOf(" ")));
      if (members.length < FIELDS_AT_ONCE) return [...hashes];
      from = `(${members.at(-1)}`;
    }
  } finally {
    readers.delete(hashes);
  }
});

/** The hash of every manifest that a kept task names. It throws rather than give a part. */
export async function namedManifests(scheduler: Scheduler, pool: string): Promise<string[]> {
  const gateway = scheduler.gateway(pool);
  // A pool that rests is not loaded only to say that it has none.
  const hasNone =
    !gateway.hasWay &&
    (await scheduler.link.send("EXISTS", gateway.keys.manifests).catch(unavailable)) === 0 &&
    (await gateway.look()).resting !== undefined;
  return hasNone ? [] : scheduler.run(pool, listing, null);
}
