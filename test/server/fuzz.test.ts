import fc from "fast-check";
import { expect, test } from "vitest";
import type { z } from "zod";
import { openApiText } from "../../src/server/openapi.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import type { Muster } from "../support/api.ts";
import { taskWithFile } from "../support/files.ts";
import { ownMuster, runningTask, visibleState } from "./support.ts";

type Schema = z.core.JSONSchema.JSONSchema;
type Known = Record<string, string[]>;

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const RUNS = Number(process.env.FUZZ_RUNS ?? 60);
const EMPTY_PACK = new Uint8Array(4);
const document = JSON.parse(openApiText());

const word = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.constantFrom(
      "a",
      "B",
      "os",
      "linux",
      "os:linux",
      "1",
      "__proto__",
      "constructor",
      "id",
      ">=8",
      "a|!b",
      "*",
      "{x}",
      "%s",
      "é😀",
      "a:b",
      "0-0",
    ),
  },
  fc.string({ unit: "binary", maxLength: 8 }),
);
const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(null, "", -1, 0.0001, 2 ** 53, 1e308, "\ud800", "\u0000", "x".repeat(3000)),
);
const mostly = <A, B>(usual: fc.Arbitrary<A>, rare: fc.Arbitrary<B>) =>
  fc.oneof({ weight: 25, arbitrary: usual }, rare);

function numberOf({ type, minimum, exclusiveMinimum, maximum }: Schema) {
  const least = minimum ?? Number(exclusiveMinimum) + Number.MIN_VALUE;
  return fc.constantFrom(least, maximum, 1, 2, type === "integer" ? 3 : 1.5);
}

function objectOf(schema: Schema, known: Known): fc.Arbitrary<unknown> {
  if (!schema.properties)
    return fc.dictionary(word, valueOf(schema.additionalProperties as Schema, "", known), { maxKeys: 2 });
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const value = valueOf(field as Schema, name, known);
    return [
      name,
      schema.required?.includes(name)
        ? value
        : fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, value),
    ];
  });
  return fc.record(Object.fromEntries(fields));
}

function validOf(schema: Schema, name: string, known: Known): fc.Arbitrary<unknown> {
  if (known[name] && schema.type !== "array") return fc.constantFrom(...known[name]);
  if (schema.$ref) return validOf(document.components.schemas[schema.$ref.split("/").at(-1)!], name, known);
  if (schema.enum) return fc.constantFrom(...schema.enum);
  const choices =
    schema.anyOf ??
    (Array.isArray(schema.type) ? schema.type.map((type) => ({ type }) as Schema) : undefined);
  if (choices) return fc.oneof(...choices.map((choice) => validOf(choice, name, known)));
  if (schema.type === "object") return objectOf(schema, known);
  if (schema.type === "array")
    return fc.array(valueOf(schema.items as Schema, name, known), { maxLength: 3 });
  if (schema.type === "number" || schema.type === "integer")
    return schema.maximum ? numberOf(schema) : fc.integer();
  if (schema.type === "boolean") return fc.boolean();
  if (schema.type === "null") return fc.constant(null);
  return schema.type === "string" ? word : junk;
}

/** Nearly always what the schema allows, with its extremes; now and then anything at all. */
function valueOf(schema: Schema, name: string, known: Known): fc.Arbitrary<unknown> {
  // Waits are real time, and a webhook must point nowhere but at the server under test.
  if (name === "waitSecs") return fc.constantFrom(0, 0.001, 0.001, 0.001, -1);
  if (name === "issuer") return fc.constantFrom(...known.url!, ...known.url!, "not a url");
  if (name === "url") return fc.constantFrom(...known.url!, "not a url");
  return mostly(validOf(schema, name, known), junk);
}

async function seed(muster: Muster): Promise<Known> {
  await muster.patch("/v1/pools/default", { costs: { a: 2 } });
  const [held, ended] = [await runningTask(muster), await runningTask(muster)];
  await muster.post(`/v1/leases/${ended.lease}/finish`, { outcome: "failed" });
  const { id } = (await muster.post("/v1/tasks", { tags: { a: "a" } })).body;
  const { queue } = (await muster.get(`/v1/tasks/${id}`)).body;
  const token = (await muster.post("/v1/tokens", { name: "t", role: "read" })).body.id;
  const trust = { name: "a", issuer: muster.url, audience: "a", claims: { a: "a" }, role: "read" };
  await muster.post("/v1/trusts", trust);
  const left = await taskWithFile(muster);
  const tasks = [id, left.id, held.id, ended.id, "default-0000000000000", "absent-0000000000001"];
  return {
    pool: ["default", "default", "other"],
    task: tasks,
    tasks$id: tasks,
    dependsOn: [...tasks, "a"],
    queue: [queue, "default-q0000000000000000"],
    queues$id: [queue, "absent-q0000000000000000"],
    tokens$id: [token],
    trust: ["a"],
    lease: [held.lease, held.lease, ended.lease, `${held.id}-${"x".repeat(20)}`],
    bot: [held.bot, ended.bot, "new", "__proto__"],
    kind: ["a"],
    hash: [left.hash, left.hash, left.chunk],
    chunks: [left.hash, left.chunk],
    inputs: [left.hash, left.chunk],
    files: [left.hash, left.chunk],
    path: ["a"],
    tag: ["a:a", "__proto__:x"],
    dimension: ["os:linux", "id:new"],
    url: [`${muster.url}/hook`],
    secret: ["c2VjcmV0".repeat(4)],
  };
}

const encode = (value: unknown) =>
  encodeURIComponent(Buffer.from(typeof value === "string" ? value : JSON.stringify(value)).toString());

function requestsOf({ method, url }: (typeof ROUTES)[number], known: Known) {
  const operation = document.paths[url.replace(/:(\w+)/, "{$1}")][method.toLowerCase()];
  const inQuery = (operation.parameters as { in: string; name: string; schema: Schema }[]).filter(
    (each) => each.in === "query",
  );
  const properties = Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema]));
  const [, section, param] = /(\w+)\/:(\w+)/.exec(url) ?? [];
  const content = operation.requestBody?.content;
  const schema = content?.["application/json"]?.schema;
  return fc
    .record({
      param: valueOf({ type: "string" }, param === "id" ? `${section}$id` : (param ?? ""), known),
      query: objectOf({ properties }, known),
      body: schema
        ? valueOf(schema, "", known)
        : content
          ? fc.oneof(fc.uint8Array(), fc.constant(EMPTY_PACK))
          : fc.constant(undefined),
    })
    .map(({ param, query, body }) => {
      const pairs = Object.entries(query as object).flatMap(([name, value]) =>
        [value ?? []].flat().map((each) => `${name}=${encode(each)}`),
      );
      const isPoll = url === "/v1/poll" && typeof body === "object";
      return {
        path: `${url.replace(/:\w+/, () => encode(param) || "-")}?${pairs.join("&")}`,
        body: isPoll ? { ...body, waitSecs: 0.001 } : body,
      };
    });
}

test.each(ROUTES.filter(({ url }) => url.startsWith("/v1/") && !url.endsWith("/exchange")))(
  "$id never fails, and changes nothing when it refuses",
  async (route) => {
    const muster = await ownMuster();
    const requests = fc.sample(requestsOf(route, await seed(muster)), { seed: SEED, numRuns: RUNS });
    const statuses = new Set<number>();
    const stateAfterWrite = () => (route.method === "GET" ? "" : visibleState(muster));
    let state = await stateAfterWrite();

    for (const { path, body } of requests) {
      const context = `${route.method} ${path} ${JSON.stringify(body)}`;
      const status =
        route.id === "followEvents"
          ? await openAndLeave(muster, path)
          : (await muster.send(route.method, path, body)).status;
      expect(status, context).toBeLessThan(500);
      statuses.add(status);
      const before = state;
      state = await stateAfterWrite();
      if (status >= 400) expect(state, context).toBe(before);
    }

    expect(Math.min(...statuses), "some request was valid").toBeLessThan(300);
    await muster.advance(400);
    expect((await muster.get("/v1/stats")).status).toBe(200);
    expect(muster.logs.filter((line) => JSON.parse(line).level >= 50)).toEqual([]);
  },
);

async function openAndLeave({ url, token }: Muster, path: string) {
  const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
  await response.body?.cancel();
  return response.status;
}
