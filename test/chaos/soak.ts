// A small Redis with one abusive pool and one quiet pool, which must not notice.
import { setTimeout as sleep } from "node:timers/promises";
import type { HttpApi } from "../production/http.ts";
import { startRedis, type TestRedis } from "../support/redis.ts";
import { abuse } from "./abuse.ts";
import { expectSoundPool } from "./recount.ts";
import { type ChaosServer, startChaosServer } from "./server.ts";

const MEGABYTE = 2 ** 20;
/** The megabytes that the abusive pool's relayed requests may take in Redis for a moment. */
const IN_TRANSIT = 2;
/** Memory has leveled off if its median in the second half is at most this many times that in the first. */
const LEVEL = 1.1;
/** A shorter soak is over before its first tasks have expired and been erased. */
const SECS_TO_LEVEL = 600;

const logOf = (key: string) => key.repeat(50);

/** Runs two tasks a second, and then checks that all are still there, whole. Any refusal throws. */
async function workQuietly(apis: HttpApi[], endsAt: number) {
  const pool = "quiet";
  const ids = new Map<string, string>();
  const submit = (api: HttpApi, key: string) => api.submit({ pool, idempotencyKey: key, payload: key });
  for (let serial = 0; Date.now() < endsAt; serial++) {
    const [api, key] = [apis[serial % apis.length]!, `task-${serial}`];
    ids.set(key, await submit(api, key));
    // A new bot now and then, since those are refused too when memory is short.
    const [{ lease }] = await api.poll({ pool, bot: `bot-${Math.floor(serial / 100)}` });
    await api.ok("POST", `/v1/leases/${lease}/output`, logOf(key));
    await api.ok("POST", `/v1/leases/${lease}/finish`, { outcome: "succeeded", result: key });
    await sleep(500);
  }
  const api = apis[0]!;
  for (const [key, id] of ids) {
    const [{ result }, log] = [await api.task(id), await api.ok("GET", `/v1/tasks/${id}/output`)];
    if (result !== key || !String(log).includes(logOf(key)) || (await submit(api, key)) !== id)
      throw new Error(`${id} has lost its result, its output or its key`);
  }
  return ids.size;
}

const figureIn = (text: unknown, name: string) =>
  Number(new RegExp(`^${name}:(\\d+)`, "m").exec(String(text))![1]);

const median = (values: number[]) => values.toSorted((left, right) => left - right)[values.length >> 1]!;

/** The megabytes that Redis and each server held. Peaks are requests in transit, and caches fill and empty in minutes. */
async function watchMemory(redis: TestRedis, servers: ChaosServer[], secs: number) {
  const samples: Record<string, number[]> = {};
  for (const endsAt = Date.now() + secs * 1000; Date.now() < endsAt; await sleep(Math.min(secs * 20, 2000))) {
    const info = await redis.call("info", "memory");
    const bytes = { Redis: figureIn(info, "used_memory") - figureIn(info, "mem_not_counted_for_evict") };
    for (const [at, server] of servers.entries())
      bytes[`server ${at + 1}`] = Number([...server.output().matchAll(/^holds (\d+)/gm)].at(-1)![1]);
    for (const [name, held] of Object.entries(bytes))
      (samples[name] ??= []).push(Number((held / MEGABYTE).toFixed(1)));
  }
  const summaryOf = (all: number[]) => ({
    firstHalf: median(all.slice(0, all.length >> 1)),
    secondHalf: median(all.slice(all.length >> 1)),
    peak: Math.max(...all),
  });
  return Object.fromEntries(Object.entries(samples).map(([name, all]) => [name, summaryOf(all)]));
}

export async function runSoak({ secs, maxMegabytes }: { secs: number; maxMegabytes: number }) {
  const violations: string[] = [];
  const noted = (error: unknown) => void violations.push(String(error));
  const redis = await startRedis({ config: { maxmemory: maxMegabytes * MEGABYTE } });
  const servers = await Promise.all([1, 2].map(() => startChaosServer(redis.url, violations, "weigh.js")));
  const apis = servers.map(({ api }) => api);
  // Each server leads one pool.
  await apis[1]!.ok("PATCH", "/v1/pools/quiet", {});

  const endsAt = Date.now() + secs * 1000;
  const [quietTasks, abusiveRequests = {}, memory = {}] = await Promise.all([
    workQuietly(apis, endsAt).catch(noted),
    abuse(apis, endsAt).catch(noted),
    watchMemory(redis, servers, secs).catch(noted),
  ]);
  const { trimmed } = (await apis[0]!.stats("abusive")).store;
  await Promise.all(servers.map((server) => server.stop()));
  for (const pool of ["quiet", "abusive"]) await expectSoundPool(redis.url, pool).catch(noted);
  await redis.stop();

  const answers = Object.keys(abusiveRequests);
  if (!answers.some((name) => name.endsWith("store_full"))) noted("the abusive pool was never refused");
  for (const name of answers) if (!/accepted|store_full/.test(name)) noted(`the abusive pool got ${name}`);
  if (memory.Redis?.peak > maxMegabytes + IN_TRANSIT) noted("Redis passed its ceiling");
  for (const [name, { firstHalf, secondHalf }] of Object.entries(memory))
    if (secs >= SECS_TO_LEVEL && secondHalf > firstHalf * LEVEL) noted(`${name} kept growing`);
  return { quietTasks, abusiveRequests, trimmed, memory, violations };
}
