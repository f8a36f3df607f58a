import { z } from "zod";
import { PROBLEM_STATUS, type ProblemCode, TaskEvent } from "../protocol/index.ts";
import { type Access, accessOf, describeAccess } from "./access.ts";
import { PROBLEM_TYPE } from "./problems.ts";
import { RAW_BODY, type ReplyDoc, type Route } from "./route.ts";
import { SECTIONS } from "./routes/index.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;
/** Schemas that have an id, collected while the routes are described. */
type Named = Record<string, JsonSchema>;

const ProblemBody = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.enum(Object.keys(PROBLEM_STATUS)).describe("Stable: branch on this."),
  detail: z.string().describe("For people: the cause and the fix."),
});

const PATH_PARAMS: Record<string, string> = {
  id: "The id, as the server gave it.",
  hash: "The SHA-256 of the manifest's root, in hex.",
  lease: "The lease from the poll's reply.",
  bot: "The bot's name.",
  pool: "The pool's name.",
  trust: "The trust's name or id.",
};

/** Zod drops what it cannot vouch for on a field that is transformed. Ours hold for the input too. */
export function restoreInputFacts({
  zodSchema,
  jsonSchema,
}: {
  zodSchema: z.core.$ZodTypes;
  jsonSchema: JsonSchema;
}): void {
  const { def } = zodSchema._zod;
  const examples = z.globalRegistry.get(zodSchema)?.examples;
  if (examples) jsonSchema.examples = examples as unknown[];
  if (def.type === "default") jsonSchema.default = def.defaultValue;
  if (def.type === "object") {
    const required = Object.keys(def.shape).filter(
      (key) => !z.safeParse(z.object({ [key]: def.shape[key]! }), {}).success,
    );
    jsonSchema.required = required.length > 0 ? required : undefined;
  }
}

/** Generators such as openapi-typescript take a field of a named schema to be required if it has a `default`. */
function putDefaultsInWords(schema: JsonSchema): void {
  for (const field of Object.values((schema.properties ?? {}) as Named)) {
    if (field.default !== undefined) {
      field.description = `${field.description ?? ""} Default: ${JSON.stringify(field.default)}.`.trim();
      delete field.default;
    }
    putDefaultsInWords((field.items as JsonSchema | undefined) ?? field);
  }
}

function jsonSchemaOf(schema: z.ZodType, named: Named): JsonSchema {
  // Inside a wrapper, a schema with an id becomes a reference even at the top.
  const wrapped = z.toJSONSchema(z.array(schema), {
    io: "input",
    unrepresentable: "any",
    override: restoreInputFacts,
  });
  const { items, $defs } = JSON.parse(
    JSON.stringify(wrapped).replaceAll("#/$defs/", "#/components/schemas/"),
  ) as JsonSchema;
  Object.assign(named, $defs);
  return items as JsonSchema;
}

const mapValues = <In, Out>(record: Record<string, In>, change: (value: In) => Out): Record<string, Out> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));

function parametersOf(route: Route, named: Named): object[] {
  const text = { type: "string" };
  const inPath = [...route.url.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    description: PATH_PARAMS[name!],
    schema: text,
  }));
  const queryFields = (route.query && jsonSchemaOf(route.query, named).properties) ?? {};
  const inQuery = Object.entries(queryFields as Named).map(([name, { description, ...schema }]) => ({
    name,
    in: "query",
    description,
    schema,
  }));
  const inHeaders = Object.entries(route.headers ?? {}).map(([name, description]) => ({
    name,
    in: "header",
    description,
    schema: text,
  }));
  return [...inPath, ...inQuery, ...inHeaders];
}

function requestBodyOf({ body }: Route, named: Named): object | undefined {
  if (body === RAW_BODY) return { content: { "application/octet-stream": {} } };
  return (
    body && {
      required: !body.safeParse({}).success,
      content: { "application/json": { schema: jsonSchemaOf(body, named) } },
    }
  );
}

function responseOf({ description, schema, text, headers }: ReplyDoc, named: Named): object {
  const content = {
    ...(schema && { "application/json": { schema: jsonSchemaOf(schema, named) } }),
    ...(text && { [text]: { schema: { type: "string" } } }),
  };
  return {
    description,
    headers: headers && mapValues(headers, (description) => ({ description, schema: { type: "string" } })),
    content: (schema ?? text) ? content : undefined,
  };
}

function errorsOf(route: Route, access: Access): Record<string, object> {
  const codes = [...(route.errors ?? [])];
  if (access !== "public")
    codes.push(
      "invalid_request",
      "unauthenticated",
      "forbidden",
      "store_unavailable",
      "shutting_down",
      "overloaded",
    );
  if (access !== "public" && access !== "job" && !route.url.includes(":lease")) codes.push("rate_limited");
  if (route.method !== "GET") codes.push("too_large", "store_full");
  if (route.url.includes(":")) codes.push("not_found");
  const byStatus: Record<number, ProblemCode[]> = {};
  for (const code of codes) (byStatus[PROBLEM_STATUS[code]] ??= []).push(code);
  return mapValues(byStatus, (group) => ({
    description: group.map((code) => `\`${code}\``).join(", "),
    content: { [PROBLEM_TYPE]: { schema: { $ref: "#/components/schemas/Problem" } } },
  }));
}

function operationOf(route: Route, section: string, named: Named): object {
  const access = accessOf(route.method, route.url);
  const who = `Needs ${describeAccess(access)}.`;
  return {
    operationId: route.id,
    tags: [section],
    summary: route.summary,
    description: route.description ? `${route.description} ${who}` : who,
    security: access === "public" ? [] : undefined,
    parameters: parametersOf(route, named),
    requestBody: requestBodyOf(route, named),
    responses: {
      ...mapValues(route.replies, (reply) => responseOf(reply, named)),
      ...errorsOf(route, access),
    },
  };
}

/** The API as an OpenAPI 3.1 document, in the form that is committed and served. */
export function openApiText(): string {
  const named: Named = {};
  named.Problem = jsonSchemaOf(ProblemBody, named);
  named.TaskEvent = jsonSchemaOf(TaskEvent, named);
  const paths: Record<string, Record<string, object>> = {};
  for (const { name, routes } of SECTIONS) {
    for (const route of routes) {
      const path = (paths[route.url.replace(/:(\w+)/g, "{$1}")] ??= {});
      path[route.method.toLowerCase()] = operationOf(route, name, named);
    }
  }
  Object.values(named).forEach(putDefaultsInWords);
  const document = {
    openapi: "3.1.0",
    info: {
      title: "Muster",
      version: "1",
      description:
        "A scheduler for CI fleets. Durations are in seconds, and a request may also give one as `10m`, `1h30m` or `30d`. Times are in UTC. An optional field that is null counts as left out, except in a payload, a result or a PATCH.",
      license: { name: "MIT", identifier: "MIT" },
    },
    servers: [{ url: "/" }],
    security: [{ token: [] }],
    tags: SECTIONS.map(({ name, description }) => ({ name, description })),
    paths,
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } }, schemas: named },
  };
  return `${JSON.stringify(document, null, 2)}\n`;
}
