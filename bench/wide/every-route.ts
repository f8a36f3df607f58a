// Every route, on a pool of a given size.
import { ACCESS } from "../../src/server/access.ts";
import { AUDIENCE, startIssuer } from "../../test/support/issuer.ts";
import { ask, type Json } from "../support/connection.ts";
import { ROUNDS } from "../support/figures.ts";
import { enlist } from "../support/pools.ts";
import { OVERLAPPING, taskJson } from "../support/shapes.ts";
import { Workload } from "../support/workload.ts";
import { checkAllTimed } from "./coverage.ts";
import { fileRoutes } from "./file-routes.ts";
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
  for (const route of [
    "GET /v1/tasks/{}",
    "GET /v1/tasks/{}/output",
    "GET /v1/tasks/{}/pipeline",
    "GET /v1/tasks/{}/retry-preview",
  ])
    await probe.route(route, undefined, idsOf(taken));
  const waiting = idsOf(tasks).reverse();
  await probe.route("PATCH /v1/tasks/{}", { front: true }, waiting);
  await probe.route("GET /v1/tasks/{}/cancel-preview", undefined, waiting);
  await probe.route("POST /v1/tasks/{}/cancel", {}, waiting);
  await probe.route("POST /v1/tasks/{}/retry", undefined, waiting);
  await probe.route("DELETE /v1/tasks/{}", undefined, waiting);
  return idsOf(taken);
}

async function searches(probe: Probe, queue: string): Promise<void> {
  for (const filter of [
    "limit=1000",
    "tag=no:such",
    "state=failed",
    "state=running",
    "bot=bot-1",
    "owner=nobody",
    "submittedBy=nobody",
    "stranded=true",
    "queue={}",
    "queue={}&state=running",
  ])
    await probe.route(`GET /v1/tasks?${filter}`, undefined, [queue]);
  await probe.route("POST /v1/tasks/cancel", { tags: { no: "such" } }, [], "matching nothing");
  await probe.route("GET /v1/tasks/cancel-preview?queue={}", undefined, [queue]);
  await probe.route("GET /v1/queues/{}", undefined, [queue]);
  for (const path of [
    "queues?limit=1000",
    "queues?sort=depth",
    "bots?limit=1000",
    "bots?sort=failures",
    "bots?state=offline",
    "bots?search=no-such",
    "bots?dimension=tool:t7",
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
    "GET /v1/bots/{}/remove-preview",
    "POST /v1/bots/{}/drain",
    "POST /v1/bots/{}/resume",
    "DELETE /v1/bots/{}",
  ])
    await probe.route(route, undefined, bots);
  for (const path of [
    "/v1/pools",
    "/v1/pools/default",
    "/v1/whoami",
    "/v1/audit",
    "/v1/tokens",
    "/healthz",
    "/readyz",
  ])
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

async function trusts(probe: Probe): Promise<void> {
  const issuer = await startIssuer();
  const names = Array.from({ length: ROUNDS }, (_, n) => `trust-${n}`);
  const trust = { issuer: issuer.url, audience: AUDIENCE, claims: { repository: "acme/*" }, role: "submit" };
  await probe.time("`POST /v1/trusts`", (round) =>
    ask(probe.muster, "POST", "/v1/trusts", { ...trust, name: names[round] }),
  );
  const job = { url: probe.muster.url, token: await issuer.sign() };
  await probe.time("`POST /v1/tokens/exchange`", () =>
    ask(job, "POST", `/v1/tokens/exchange?trust=${names[0]}`),
  );
  await probe.route("GET /v1/trusts");
  await probe.route("DELETE /v1/trusts/{}", undefined, names);
  issuer.close();
}

/** From asking for a stream to its first event: one that is sent again, or one that a submit brings about. */
async function events({ muster }: Probe, lastId?: string): Promise<void> {
  const headers = { authorization: `Bearer ${muster.token}`, ...(lastId && { "last-event-id": lastId }) };
  const { body } = await fetch(`${muster.url}/v1/events?tag=seen:yes`, { headers });
  if (!lastId) await ask(muster, "POST", "/v1/tasks", { ...task, tags: { seen: "yes" } });
  for await (const text of body!.pipeThrough(new TextDecoderStream()))
    if (text.includes("event: task")) return;
  throw new Error("The stream ended with no event.");
}

async function streamsAndPages(probe: Probe): Promise<void> {
  await probe.time("`GET /v1/events`, to the event of a new task", () => events(probe));
  await probe.time("`GET /v1/events`, resumed from the oldest, by a rare tag", () => events(probe, "0"));
  const download = async (path: string): Promise<string> => (await fetch(probe.muster.url + path)).text();
  const [html] = await probe.time("`GET /`", () => download("/"));
  await probe.time("`GET /assets/{}`, the script", () => download(/src="\.(.*?)"/.exec(html!)![1]!));
  for (const path of ["/openapi.json", "/docs"]) await probe.time(`\`GET ${path}\``, () => download(path));
}

/** What the commands and views are pointed at. */
export interface Subjects {
  finished: string;
  queued: string;
  queue: string;
}

export async function everyRoute(probe: Probe, tasks: number, bots: number): Promise<Subjects> {
  await probe.once("Submitting them", () => new Workload(probe.muster, OVERLAPPING).preload(tasks));
  await probe.once("Each bot's first poll", () =>
    enlist(probe.muster, bots, (n) => JSON.parse(`{${OVERLAPPING.bot(n)}}`)),
  );
  await probe.questions(task);
  const [{ id: queued, queue }] = (await ask(probe.muster, "GET", "/v1/tasks?state=queued&limit=1")).items;
  const [finished] = await lifeOfTask(probe);
  await searches(probe, queue);
  await streamsAndPages(probe);
  await fileRoutes(probe);
  await administration(probe);
  await trusts(probe);
  checkAllTimed(probe, Object.keys(ACCESS));
  return { finished: finished!, queued, queue };
}
