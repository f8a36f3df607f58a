// Random operations against two real servers and a plain model. MODEL_SEED and MODEL_RUNS search further.
import fc from "fast-check";
import { afterAll, beforeAll, test } from "vitest";
import { type Features, scenarios } from "./operations.ts";
import { startStage } from "./play.ts";

const seed = Number(process.env.MODEL_SEED ?? 1);
const runs = Number(process.env.MODEL_RUNS ?? 6);

let stage: Awaited<ReturnType<typeof startStage>>;
beforeAll(async () => void (stage = await startStage()));
afterAll(() => stage.close());

test.each<[string, Features, number]>([
  ["plain tasks", {}, runs / 2],
  ["policies", { policies: true }, runs * 2],
  ["pipelines", { pipelines: true }, runs],
  ["parked polls", { policies: true, parking: true }, runs],
  ["everything at once", { policies: true, pipelines: true, parking: true }, runs],
  ["resources and backfill", { policies: true, sizes: true, parking: true }, runs],
  ["preemption", { policies: true, sizes: true, preemption: true, parking: true }, runs],
  ["hundreds of queues", { crowded: true }, runs / 6],
])("the scheduler agrees with the model: %s", { timeout: runs * 30_000 }, (_name, features, share) =>
  fc.assert(fc.asyncProperty(scenarios(features), stage.play), {
    seed,
    numRuns: Math.ceil(share),
    unbiased: true,
    endOnFailure: true,
  }),
);
