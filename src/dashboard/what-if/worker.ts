// The simulation runs in the browser, on a thread of its own. So it can hold up neither dispatch nor the page.
import "./no-eval.ts";
import { MusterClient } from "../../client/client.ts";
import { waitCurve } from "../../simulator/curve.ts";
import { readHistory } from "../../simulator/history.ts";
import { causeOf } from "../state/failures.ts";
import { MOST_TASKS, type Progress, type WorkerRequest } from "./messages.ts";

const report = (progress: Partial<Progress>): void => postMessage(progress);

async function answer({ url, token, pool, sinceSecs, like, order }: WorkerRequest): Promise<void> {
  const lines = await readHistory(new MusterClient({ url, token }), {
    pool,
    sinceSecs,
    mostTasks: MOST_TASKS,
    onProgress: (tasksRead) => report({ tasksRead }),
  });
  // Aging works only with the order `fifo`.
  const set = order && (order === "fifo" ? { order } : { order, agingSecs: null });
  for (const curve of waitCurve(lines, { like, set })) report({ curve });
}

addEventListener("message", ({ data }: MessageEvent<WorkerRequest>) => {
  answer(data).catch((error: Error) => report({ problem: causeOf(error) }));
});
