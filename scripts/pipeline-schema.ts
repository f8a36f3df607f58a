// The JSON Schema of a pipeline file, for editors: the API's task, with the file's own spellings.
import { z } from "zod";
import { LIST_FIELDS, OWN_FIELDS } from "../src/cli/pipeline/fields.ts";
import { LIMITS } from "../src/protocol/limits.ts";
import { TaskRequest } from "../src/protocol/task-request.ts";
import { restoreInputFacts } from "../src/server/openapi.ts";

type Schema = z.core.JSONSchema.JSONSchema;
type Properties = Record<string, Schema>;

const TEXT = { type: ["string", "number", "boolean"] } as Schema;
const TEXTS: Schema = { anyOf: [TEXT, { type: "array", items: TEXT, minItems: 1 }] };

/** In YAML, bare numbers and booleans are read as text where text is wanted. Null drops a default. */
function loosen(schema: Schema): Schema {
  const { type, properties, additionalProperties: values, items, anyOf } = schema;
  const isText = [type].flat().includes("string") && !schema.enum && !schema.maximum;
  return {
    ...schema,
    ...(isText && TEXT),
    ...(properties && { properties: mapValues(properties as Properties, loosen) }),
    ...(typeof values === "object" && { additionalProperties: orNull(loosen(values)) }),
    ...(items && { items: loosen(items as Schema) }),
    ...(anyOf && { anyOf: anyOf.map(loosen) }),
  };
}

const mapValues = (properties: Properties, change: (schema: Schema) => Schema): Properties =>
  Object.fromEntries(Object.entries(properties).map(([name, schema]) => [name, change(schema)]));

const orNull = ({ description, ...schema }: Schema): Schema => ({
  description,
  anyOf: [schema, { type: "null" }],
});

function taskProperties(): Properties {
  const api = z.toJSONSchema(TaskRequest.in, {
    io: "input",
    unrepresentable: "any",
    target: "draft-7",
    override: restoreInputFacts,
  });
  const fields: Properties = {
    run: {
      description: "The command: a script for `sh -e`, or a list of a program and its arguments.",
      ...TEXTS,
    },
    matrix: {
      description: "Makes a task for each combination of these values. The key `shard` gives `$SHARD`.",
      type: "object",
      minProperties: 1,
      additionalProperties: TEXTS,
    },
    ...(loosen(api as Schema).properties as Properties),
    inputs: {
      description: "Files and folders to send, from the current directory.",
      type: "array",
      items: TEXT,
    },
  };
  for (const name of LIST_FIELDS) {
    const { description, ...list } = fields[name]!;
    fields[name] = { description, anyOf: [list, list.items as Schema] };
  }
  return mapValues(fields, orNull);
}

export function pipelineSchemaText(): string {
  const task = { $ref: "#/definitions/task" };
  const tasks = { type: "array", items: task, minItems: 1, maxItems: LIMITS.batchTasks };
  const schema = {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Muster pipeline",
    type: "object",
    properties: {
      $schema: { type: "string" },
      defaults: {
        description: "Fields for each task that does not set them. Maps are joined key by key.",
        allOf: [task, { type: "object", propertyNames: { not: { enum: OWN_FIELDS } } }],
      },
      tasks: { description: "Tasks of one pool. All are accepted, or none.", ...tasks },
    },
    patternProperties: { "^x-": { description: "Ignored: a place for YAML anchors." } },
    required: ["tasks"],
    additionalProperties: false,
    definitions: { task: { type: "object", properties: taskProperties(), additionalProperties: false } },
  };
  return `${JSON.stringify(schema, undefined, 2)}\n`;
}
