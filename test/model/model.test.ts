// Random operations against two real servers and a plain model. MODEL_SEED and MODEL_RUNS search further.
import fc from "fast-check";
import { afterAll, beforeAll, test } from "vitest";
import { type Features, scenarios } from "./operations.ts";
import { startStage } from "./play.ts";

const seed = Number(process.env.MODEL_SEED ?? 1);
const numRuns = Number(process.env.MODEL_RUNS ?? 8);

let stage: Awaited<ReturnType<typeof startStage>>;
beforeAll(async () => void (stage = await startStage()));
afterAll(() => stage.close());

test.each<[string, Features]>([
  ["plain tasks", {}],
  ["policies", { policies: true }],
  ["pipelines", { pipelines: true }],
  ["policies and pipelines", { policies: true, pipelines: true }],
  ["parked polls", { policies: true, pipelines: true, parking: true }],
])("the scheduler agrees with the model: %s", { timeout: numRuns * 30_000 }, (_name, features) =>
  fc.assert(fc.asyncProperty(scenarios(features), stage.play), {
    seed,
    numRuns,
    unbiased: true,
    endOnFailure: true,
  }),
);
