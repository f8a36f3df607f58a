// How long a pool pauses when its leader goes, as a client of another server sees it.
import { ask, type Target, withConnections } from "../support/connection.ts";
import {
  atMost,
  median,
  printTable,
  ROUNDS,
  sized,
  TARGET_COLUMNS,
  timeMs,
  whole,
} from "../support/figures.ts";
import { ONE_QUEUE } from "../support/shapes.ts";
import { joinMuster, startMuster, using } from "../support/systems.ts";
import { Workload } from "../support/workload.ts";

const SECS_FOR_A_MILLION = 6;
const WAYS = { stopped: ["SIGTERM", 0.3], killed: ["SIGKILL", 0.5], frozen: ["SIGSTOP", 2.5] } as const;
/** Enough to be sure that the signal has struck. */
const WATCHED_MS = 400;

let keys = 0;

/** The slowest of the submits that follow the fault. Each is safe to repeat, so none may fail. */
function pauseSecs(survivor: Target, strike: () => void): Promise<number> {
  return withConnections(survivor, 1, async ([connection]) => {
    const submit = (): Promise<number> =>
      timeMs(() => connection!.post("/v1/tasks", { idempotencyKey: `key-${keys++}` }));
    for (let warm = 0; warm < 20; warm++) await submit();
    strike();
    let longest = 0;
    for (const end = performance.now() + WATCHED_MS; performance.now() < end;)
      longest = Math.max(longest, await submit());
    return longest / 1000;
  });
}

function measure(tasks: number, ways: (keyof typeof WAYS)[], rounds: number): Promise<string[][]> {
  return using(startMuster(), async (muster) => {
    await new Workload(muster, ONE_QUEUE).preload(tasks);
    const rows: string[][] = [];
    let leader = muster.child;
    const servers = [];
    try {
      for (const way of ways) {
        const [signal, target] = WAYS[way];
        const pauses: number[] = [];
        while (pauses.length < rounds) {
          const survivor = await joinMuster(muster);
          servers.push(survivor);
          pauses.push(await pauseSecs(survivor, () => leader.kill(signal)));
          leader.kill("SIGKILL");
          leader = survivor.child;
          const { queued } = (await ask(survivor, "GET", "/v1/stats?pool=default")).pools[0].tasks;
          if (queued < tasks) throw new Error("Tasks were lost.");
        }
        const most = target + Math.floor(tasks / 1_000_000) * SECS_FOR_A_MILLION;
        rows.push([way, whole(tasks), ...atMost(median(pauses), most, (secs) => `${secs.toFixed(2)} s`)]);
      }
    } finally {
      await Promise.all(servers.map((server) => server.stop()));
    }
    return rows;
  });
}

export async function takeover(): Promise<void> {
  printTable("The pause when a pool's leader goes", [
    ["The leader is", "Tasks", ...TARGET_COLUMNS],
    ...(await measure(10_000, ["stopped", "killed", "frozen"], ROUNDS)),
    ...(await measure(sized(1_000_000), ["killed"], 1)),
  ]);
}
