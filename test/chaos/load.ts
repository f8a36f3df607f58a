import { setTimeout as sleep } from "node:timers/promises";
import type { HttpApi } from "../production/http.ts";
import type { Ledger } from "./ledger.ts";
import type { Random } from "./random.ts";

export const POOLS = ["alpha", "beta", "gamma", "delta"];
const SYSTEMS = ["linux", "macos"];
const LEASE_SECS = 2;
const REQUEST_TIMEOUT_MS = 2500;
/** Submitters hold back past this many unfinished tasks, so that a slow machine ends in time too. */
const MOST_UNFINISHED = 3000;

interface Claim {
  id: string;
  lease: string;
  attempt: number;
}

const report = ({ lease }: Claim) => ({ outcome: "succeeded", result: { lease } });

/** Submitters and bots that repeat each request, on any server, until it is answered. */
export function startLoad(servers: HttpApi[], ledger: Ledger, seeds: Random) {
  const routing = seeds.fork();
  const lateFinishes: Promise<unknown>[] = [];
  let submitting = true;
  let polling = true;
  let abandoned = false;

  async function send(path: string, json: object, alsoExpected?: number) {
    for (; !abandoned; ledger.counts.repeatedRequests++) {
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const reply = await routing
        .pick(servers)
        .call("POST", path, json, signal)
        .catch(() => undefined);
      if (reply && (reply.status < 300 || reply.status === alsoExpected)) return reply;
      if (reply && reply.status !== 503) {
        ledger.violations.push(`${path} answered ${reply.status}: ${JSON.stringify(reply.body)}`);
        break;
      }
      await sleep(50);
    }
    throw new Error("the run has failed");
  }

  async function submit(pool: string, tasks: { idempotencyKey: string }[]) {
    const replies =
      tasks.length === 1
        ? [(await send("/v1/tasks", { pool, ...tasks[0] })).body]
        : (await send("/v1/tasks/batch", { tasks: tasks.map((task) => ({ pool, ...task })) })).body.tasks;
    tasks.forEach((task, index) => ledger.noteSubmit(task.idempotencyKey, replies[index].id));
  }

  async function submitter(pool: string, random: Random) {
    for (let serial = 0; submitting; await sleep(20)) {
      if (ledger.submitted.size - ledger.accepted.size > MOST_UNFINISHED) continue;
      const tasks = Array.from({ length: random.pick([1, 1, 1, 5, 20, 100]) }, () => {
        const key = `${pool}-${serial++}`;
        const needs = { dimensions: { os: random.pick(SYSTEMS) }, priority: random.between(0, 3) };
        return { idempotencyKey: key, payload: key, maxAttempts: 100, ...needs };
      });
      await submit(pool, tasks);
      if (random.chance(0.05)) await submit(pool, tasks);
    }
  }

  async function finish(claim: Claim) {
    const { status } = await send(`/v1/leases/${claim.lease}/finish`, report(claim), 409);
    ledger.noteFinish(claim, status === 200);
  }

  async function bot(pool: string, os: string, random: Random) {
    const self = { pool, bot: `${os}-bot`, dimensions: { os }, capacity: 500, leaseSecs: LEASE_SECS };
    let done: Claim[] = [];
    for (let serial = 0; polling || done.length > 0; serial++) {
      const finished = done.map((claim) => ({ lease: claim.lease, ...report(claim) }));
      const maxTasks = polling ? random.pick([1, 10, 50]) : 0;
      const { body } = await send("/v1/poll", {
        ...self,
        claimId: `${serial}`,
        maxTasks,
        waitSecs: 1,
        finished,
      });
      done.forEach((claim, index) => ledger.noteFinish(claim, body.finished[index].accepted));
      done = [];
      for (const claim of body.tasks as Claim[]) {
        if (claim.attempt > 1) ledger.counts.laterAttempts++;
        // A bot that goes silent and then reports races with the task's next attempt.
        const silenceMs = random.chance(0.003) ? random.between(1, 2 * LEASE_SECS) * 1000 : 0;
        if (silenceMs > 0)
          lateFinishes.push(
            sleep(silenceMs)
              .then(() => finish(claim))
              .catch(() => {}),
          );
        else done.push(claim);
        if (silenceMs === 0 && random.chance(0.03)) await finish(claim);
      }
    }
  }

  const noteCrash = (error: Error) => void (abandoned || ledger.violations.push(String(error)));
  const submitters = POOLS.map((pool) => submitter(pool, seeds.fork()).catch(noteCrash));
  const bots = POOLS.flatMap((pool) => SYSTEMS.map((os) => bot(pool, os, seeds.fork()).catch(noteCrash)));

  return {
    async stopSubmitting() {
      submitting = false;
      await Promise.all(submitters);
    },
    async stopBots() {
      polling = false;
      await Promise.all(bots);
      await Promise.all(lateFinishes);
    },
    abandon() {
      abandoned = true;
      submitting = polling = false;
    },
  };
}
