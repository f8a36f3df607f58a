import { writeFileSync } from "node:fs";
import { join } from "node:path";
import openapiTS, { astToString } from "openapi-typescript";
import ts from "typescript";
import { expect, test } from "vitest";
import { openApiText } from "../../src/server/openapi.ts";
import { scratchDirectory } from "../bot/processes.ts";

const REQUESTS = `
type Body<Path extends "/v1/tasks" | "/v1/tasks/batch" | "/v1/poll"> =
  NonNullable<paths[Path]["post"]["requestBody"]>["content"]["application/json"];

export const task: Body<"/v1/tasks"> = { payload: { command: "make" } };
export const nested: Body<"/v1/tasks"> = { timeoutSecs: "10m", fallbacks: [{}], concurrency: { key: "k" } };
export const batch: Body<"/v1/tasks/batch"> = { tasks: [{ alias: "a" }, { dependsOn: ["a"] }] };
export const poll: Body<"/v1/poll"> = { bot: "b" };
// @ts-expect-error What is required stays so.
export const nameless: Body<"/v1/poll"> = {};
`;

test("types that openapi-typescript generates with its defaults take minimal requests", async () => {
  const file = join(scratchDirectory(), "client.ts");
  writeFileSync(file, astToString(await openapiTS(JSON.parse(openApiText()))) + REQUESTS);
  const program = ts.createProgram([file], { strict: true, types: [], lib: ["lib.es5.d.ts"] });
  const errors = ts.getPreEmitDiagnostics(program);
  expect(errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"))).toEqual([]);
});
