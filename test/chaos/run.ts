import type { HttpApi } from "../production/http.ts";
import { until } from "../support/redis-topologies.ts";
import { Ledger } from "./ledger.ts";
import { POOLS, startLoad } from "./load.ts";
import { seededRandom } from "./random.ts";
import { expectSoundPool } from "./recount.ts";
import { startStage, type Topology } from "./stage.ts";

export interface ChaosPlan {
  topology: Topology;
  seed: number;
  /** The run goes on until it has had at least this many of each. */
  tasks: number;
  faults: number;
  maxSecs: number;
  onFault?(name: string, finishedTasks: number): void;
}

/** After a fault, this many tasks must finish, with no help, before the next one. */
const PROOF_OF_RECOVERY = 100;

async function compareWithStore(api: HttpApi, ledger: Ledger) {
  const unchecked = ledger.submitted.entries();
  async function checker() {
    for (const [key, id] of unchecked) {
      const stored = await until(`${id} can be read`, async () => {
        const reply = await api.call("GET", `/v1/tasks/${id}`);
        return reply.status !== 503 && reply;
      });
      ledger.check(key, id, stored.status === 404 ? undefined : stored.body);
    }
  }
  await Promise.all(Array.from({ length: 32 }, checker));

  const { pools } = await until("the counts can be read", () => api.ok("GET", "/v1/stats"));
  const counted = pools.flatMap(({ tasks }) => Object.values(tasks)).reduce((sum, count) => sum + count, 0);
  if (counted !== ledger.submitted.size)
    ledger.violations.push(
      `the store counts ${counted} tasks, but ${ledger.submitted.size} were acknowledged`,
    );
}

async function isDrained(api: HttpApi) {
  const { pools } = await api.ok("GET", "/v1/stats");
  return pools.every(({ tasks }) => tasks.blocked + tasks.queued + tasks.running === 0);
}

export async function runChaos(plan: ChaosPlan) {
  const random = seededRandom(plan.seed);
  const ledger = new Ledger();
  const faults: string[] = [];
  const stage = await startStage(plan.topology, ledger.violations);
  const api = stage.apis[0]!;
  const load = startLoad(stage.apis, ledger, random.fork());
  let isOver = false;

  async function finishing(count: number) {
    const what = `${count} tasks have finished, after "${faults.at(-1)}"`;
    await until(what, () => isOver || ledger.accepted.size >= count || ledger.violations.length > 0, 120);
    return !isOver && ledger.violations.length === 0;
  }

  async function play() {
    for (const [name, inject] of stage.faults(random.fork())) {
      const share = Math.ceil((plan.tasks * (faults.length + 1)) / (plan.faults + 1));
      const isWell = await finishing(Math.max(share, ledger.accepted.size + PROOF_OF_RECOVERY));
      if (!isWell || faults.length === plan.faults) break;
      faults.push(name);
      plan.onFault?.(name, ledger.accepted.size);
      await inject(random.fork());
    }
    await load.stopSubmitting();
    await until("every task has ended", () => isDrained(api), 60).catch((error) =>
      ledger.violations.push(error.message),
    );
    await load.stopBots();
    await compareWithStore(api, ledger);
    for (const pool of POOLS) await expectSoundPool(stage.redisUrl, pool);
  }

  const timeUp = new Promise((_, reject) => {
    setTimeout(reject, plan.maxSecs * 1000, new Error(`The run took over ${plan.maxSecs} seconds.`)).unref();
  });
  await Promise.race([play(), timeUp]).catch((error) => ledger.violations.push(String(error)));
  isOver = true;
  load.abandon();
  await stage.stop();
  return { tasks: ledger.submitted.size, faults, ...ledger.counts, violations: ledger.violations };
}
