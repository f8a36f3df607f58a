// Every route and command, on a pool of a given size.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { BIN } from "../../test/cli/bin.ts";
import { cleanEnv } from "../../test/support/process.ts";
import { ask, type Json } from "../support/connection.ts";
import { ROUNDS } from "../support/figures.ts";
import { enlist } from "../support/pools.ts";
import { OVERLAPPING, taskJson } from "../support/shapes.ts";
import { Workload } from "../support/workload.ts";
import type { Probe } from "./probe.ts";

const task = JSON.parse(taskJson(OVERLAPPING, 0));
const idsOf = (replies: Json[]): string[] => replies.map(({ id }) => id);

async function lifeOfTask(probe: Probe): Promise<string[]> {
  const own = { dimensions: { id: "probe" } };
  const [{ tasks }] = await probe.route("POST /v1/tasks/batch", { tasks: Array(100).fill(own) });
  const take = async (note: string): Promise<Json[]> =>
    (await probe.poll(note, {})).map(({ tasks: [taken] }) => taken);
  const taken = await take("one task");
  const leases = taken.map(({ lease }) => lease);
  await probe.route("POST /v1/leases/{}/heartbeat", {}, leases);
  await probe.route("POST /v1/leases/{}/output", task, leases);
  await probe.route("POST /v1/leases/{}/finish", { outcome: "succeeded" }, leases);
  await probe.route(
    "POST /v1/leases/{}/release",
    {},
    (await take("another")).map(({ lease }) => lease),
  );
  for (const route of ["GET /v1/tasks/{}", "GET /v1/tasks/{}/output", "POST /v1/tasks/{}/retry"])
    await probe.route(route, undefined, idsOf(taken));
  const waiting = idsOf(tasks).reverse();
  await probe.route("PATCH /v1/tasks/{}", { front: true }, waiting);
  await probe.route("POST /v1/tasks/{}/cancel", {}, waiting);
  await probe.route("DELETE /v1/tasks/{}", undefined, waiting);
  return idsOf(taken);
}

async function searches(probe: Probe): Promise<void> {
  const [{ id: queue }] = (await ask(probe.muster, "GET", "/v1/queues?limit=1")).items;
  for (const filter of [
    "limit=1000",
    "tag=no:such",
    "state=failed",
    "state=running",
    "bot=bot-1",
    "queue={}",
    "queue={}&state=running",
  ])
    await probe.route(`GET /v1/tasks?${filter}`, undefined, [queue]);
  await probe.route("POST /v1/tasks/cancel", { tags: { no: "such" } }, [], "matching nothing");
  await probe.route("GET /v1/queues/{}", undefined, [queue]);
  for (const path of [
    "queues?limit=1000",
    "bots?limit=1000",
    "bots?state=offline",
    "backlog?dimension=os:linux",
    "history",
    "stats/series",
    "stats?format=text",
  ])
    await probe.route(`GET /v1/${path}`);
}

async function administration(probe: Probe): Promise<void> {
  const bots = Array.from({ length: ROUNDS }, (_, n) => `bot-${n + 2}`);
  for (const route of [
    "GET /v1/bots/{}",
    "POST /v1/bots/{}/drain",
    "POST /v1/bots/{}/resume",
    "DELETE /v1/bots/{}",
  ])
    await probe.route(route, undefined, bots);
  for (const path of ["/v1/pools", "/v1/pools/default", "/v1/whoami", "/v1/tokens", "/healthz", "/readyz"])
    await probe.route(`GET ${path}`);
  await probe.route("PATCH /v1/pools/{}", { paused: true }, bots);
  await probe.route("DELETE /v1/pools/{}", undefined, bots);
  await probe.route(
    "DELETE /v1/tokens/{}",
    undefined,
    idsOf(await probe.route("POST /v1/tokens", { name: "probe", role: "read" })),
  );
  await probe.route(
    "PATCH /v1/pools/default",
    { groups: { all: { dimensions: {}, maxRunning: 50_000 } } },
    [],
    "a group",
  );
}

async function commandLine(probe: Probe, finished: string): Promise<void> {
  const env = cleanEnv({ MUSTER_URL: probe.muster.url, MUSTER_TOKEN: probe.muster.token });
  for (const command of [
    "stats",
    "bots",
    "tasks",
    "pool",
    "drain bot-0",
    "resume bot-0",
    "explain ID",
    "logs ID",
    "wait ID",
    "cancel ID",
    "retry ID",
  ]) {
    const args = [BIN, ...command.replace("ID", finished).split(" ")];
    await probe.time(`\`muster ${command}\``, () =>
      promisify(execFile)(process.execPath, args, { env, maxBuffer: Infinity }),
    );
  }
}

export async function everyRoute(probe: Probe, tasks: number, bots: number): Promise<void> {
  await probe.once("Submitting them", () => new Workload(probe.muster, OVERLAPPING).preload(tasks));
  await probe.once("Each bot's first poll", () =>
    enlist(probe.muster, bots, (n) => JSON.parse(`{${OVERLAPPING.bot(n)}}`)),
  );
  await probe.questions(task);
  const [finished] = await lifeOfTask(probe);
  await searches(probe);
  await administration(probe);
  await commandLine(probe, finished!);
}
