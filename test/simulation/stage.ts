// For scenarios that are written out: a leader with a pool, two other servers, and short ways to ask them.
import { expect, test } from "vitest";
import type { Mishap, Traffic } from "./world/link.ts";
import type { Server } from "./world/server.ts";
import { Failure, simulate, type World } from "./world/world.ts";

export const submit = (server: Server, task: object = {}) => server.send("POST", "/v1/tasks", task);
export const read = async (server: Server, id: string) => (await server.send("GET", `/v1/tasks/${id}`)).body;
export const listed = async (server: Server) => (await server.send("GET", "/v1/tasks")).body.items;

export const poll = (server: Server, fields: object = {}, signal?: AbortSignal) =>
  server.send("POST", "/v1/poll", { bot: "b0", waitSecs: 0, ...fields }, { signal });

export const finish = (server: Server, { lease }: { lease: string }, outcome = "succeeded") =>
  server.send("POST", `/v1/leases/${lease}/finish`, { outcome });

export const heartbeat = (server: Server, { lease }: { lease: string }) =>
  server.send("POST", `/v1/leases/${lease}/heartbeat`, {});

async function stageIn(world: World) {
  const [leader, other, third] = world.servers as [Server, Server, Server];
  const { time, troubles } = world;
  await leader.send("PATCH", "/v1/pools/default", {});
  return {
    world,
    leader,
    other,
    third,
    sleep: (ms: number) => time.sleep(ms),

    /** Afflicts a server's traffic of one sort, or all of it, until the function that it returns is called. */
    afflict(server: Server, sort: Traffic | "all", mishap: Mishap, times = Infinity) {
      const trouble = (traffic: Traffic, name: string) =>
        name === server.name && (sort === "all" || traffic === sort) && times-- > 0 ? mishap : undefined;
      troubles.add(trouble);
      return () => void troubles.delete(trouble);
    },

    /** Resolves as a server next sends traffic of this sort. */
    sending: (server: Server, sort: Traffic) =>
      new Promise<void>((resolve) => {
        const watch = (traffic: Traffic, name: string) => {
          if (name === server.name && traffic === sort && troubles.delete(watch))
            time.after(0, undefined, resolve);
          return undefined;
        };
        troubles.add(watch);
      }),

    /** A poll that is parked by the time that this resolves. */
    async park(server: Server, fields: object = {}, signal?: AbortSignal) {
      const answer = poll(server, { waitSecs: 60, ...fields }, signal);
      await time.sleep(20);
      expect(server.scheduler.parkedPolls).toBeGreaterThan(0);
      return { answer };
    },
  };
}

/** A test that plays its steps with several seeds, which time them differently. */
export function scenario(
  name: string,
  steps: (stage: Awaited<ReturnType<typeof stageIn>>) => Promise<void>,
  seeds = 5,
) {
  test(name, async () => {
    for (let seed = 1; seed <= seeds; seed++) {
      await simulate({ seed }, async (world) => steps(await stageIn(world))).catch((error) => {
        if (error instanceof Failure) console.error(error.trace.slice(-40).join("\n"));
        throw error;
      });
    }
  });
}
