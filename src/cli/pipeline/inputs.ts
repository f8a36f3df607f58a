import type { MusterClient } from "../../client/client.ts";
import { BadTree } from "../../tree/entry.ts";
import { listInputs } from "../../tree/list-inputs.ts";
import { sendInputs } from "../tasks/task-files.ts";
import { faultIn, type Step } from "./expand.ts";

/** Acts once on each list of paths, however many tasks have it. */
async function forEachList(steps: Step[], act: (paths: string[], steps: Step[]) => unknown): Promise<void> {
  const byList = new Map<string, Step[]>();
  for (const step of steps) {
    const { inputs } = step.task;
    if (!Array.isArray(inputs)) continue;
    if (inputs.some((path) => typeof path !== "string"))
      throw faultIn(step.path, { message: "must be a list of paths", path: ["inputs"] });
    const key = JSON.stringify(inputs);
    if (!byList.get(key)?.push(step)) byList.set(key, [step]);
  }
  for (const [key, sharing] of byList) {
    try {
      await act(JSON.parse(key) as string[], sharing);
    } catch (error) {
      if (!(error instanceof BadTree)) throw error;
      throw faultIn(sharing[0]!.path, { message: `cannot be sent. ${error.message}`, path: ["inputs"] });
    }
  }
}

export const checkInputs = (steps: Step[]): Promise<void> =>
  forEachList(steps, (paths) => listInputs(".", paths));

/** Uploads the files, and puts their hash in place of the paths. */
export const uploadAllInputs = (client: MusterClient, steps: Step[]): Promise<void> =>
  forEachList(steps, async (paths, sharing) => {
    const pool = sharing[0]!.task.pool as string | undefined;
    const hash = paths.length === 0 ? undefined : await sendInputs(paths, { client, pool });
    for (const { task } of sharing) task.inputs = hash;
  });
