// Does random operations to a pool with no model beside it, so that many can be under way at once.
import * as dispatch from "../../src/pools/index.ts";
import { BatchRequest, parseLease, parseTaskId, PollRequest, PoolPatch } from "../../src/protocol/index.ts";
import type { Draft, Operation, Scenario } from "./operations.ts";

/** `scale` multiplies the tasks of a request and the room on a bot. */
export function storm(pool: string, fleet: Scenario["fleet"], scale: number, clock: dispatch.Clock) {
  const ids: string[] = [];
  const leases: string[] = [];
  const hangUps: (() => void)[] = [];
  const caller = { gone: false, onGone: (listener: () => void) => void hangUps.push(listener) };
  const recent = (items: string[], place: number) => items.at(-1 - ((place * scale) % items.length));

  async function submit(scheduler: dispatch.Scheduler, drafts: Draft[]) {
    const concurrency = drafts.find((draft) => draft.concurrency)?.concurrency;
    const tasks = drafts.flatMap(({ after = [], ...draft }, at) =>
      Array.from({ length: scale }, (_, copy) => ({
        ...draft,
        pool,
        alias: `t${at}-${copy}`,
        tags: { ...draft.tags, every: "one" },
        concurrency: draft.concurrency && concurrency,
        dependsOn: after.flatMap((place) => (place < at ? `t${place}-0` : (recent(ids, place) ?? []))),
      })),
    );
    const reply = await dispatch.submitTasks(scheduler, pool, BatchRequest.parse({ tasks }).tasks);
    ids.push(...reply.tasks.map(({ id }) => id));
  }

  async function poll(scheduler: dispatch.Scheduler, bot: number, fields: object) {
    const { capacity, ...registration } = fleet[bot % fleet.length]!;
    const request = {
      pool,
      bot: `b${bot}`,
      ...registration,
      capacity: capacity && capacity * scale,
      leaseSecs: 10,
      waitSecs: 0,
    };
    const reply = await dispatch.poll(scheduler, PollRequest.parse({ ...request, ...fields }), caller);
    leases.push(...JSON.parse(reply).tasks.map(({ lease }: { lease: string }) => lease));
  }

  async function perform(scheduler: dispatch.Scheduler, operation: Operation): Promise<unknown> {
    const task = parseTaskId(
      ("task" in operation && recent(ids, operation.task)) || `${pool}-${"0".repeat(13)}`,
    )!;
    const lease = parseLease(
      ("lease" in operation && recent(leases, operation.lease)) || `${pool}-${task.id}-${"0".repeat(20)}`,
    )!;
    const bot = "bot" in operation ? operation.bot % 6 : 0;
    switch (operation.do) {
      case "submit":
        return submit(scheduler, operation.drafts);
      case "poll": {
        const { claimId, session, maxTasks } = operation;
        const finished = operation.finished.flatMap(({ lease: place, outcome }) =>
          leases
            .slice(-(place + 1) * scale)
            .slice(0, scale)
            .map((held) => ({ lease: held, outcome })),
        );
        return poll(scheduler, bot, { claimId, session, finished, maxTasks: maxTasks * scale });
      }
      case "park":
        return poll(scheduler, bot, { waitSecs: 300, maxTasks: operation.maxTasks * scale });
      case "change":
        return poll(scheduler, bot, operation.to);
      case "leave":
        return poll(scheduler, bot, { leave: true });
      case "drain":
        return dispatch.drainBot(scheduler, pool, `b${bot}`, { by: "test" });
      case "resume":
        return dispatch.resumeBot(scheduler, pool, `b${bot}`);
      case "removeBot":
        return dispatch.removeBot(scheduler, pool, `b${bot}`);
      case "finish":
        return dispatch.finish(scheduler, lease, operation);
      case "heartbeat":
        return dispatch.heartbeat(scheduler, lease, { waitSecs: 0 }, caller);
      case "release":
        return dispatch.release(scheduler, lease);
      case "output":
        return dispatch.appendOutput(scheduler, lease, { skip: false }, Buffer.alloc(400));
      case "cancel":
        return dispatch.cancelTask(scheduler, task, operation);
      case "cancelTagged":
        return dispatch.cancelTasks(scheduler, { pool, tags: { pr: "1" }, running: operation.running });
      case "move":
        return dispatch.moveTask(scheduler, task, operation);
      case "delete":
        return dispatch.deleteTask(scheduler, task);
      case "explain":
        return dispatch.explainTask(scheduler, task);
      case "configure":
        return dispatch.patchPool(scheduler, pool, PoolPatch.parse(operation.patch));
      case "wait":
        clock.nowMs += operation.secs * 1000;
        return scheduler.tick(pool);
      case "retry":
        return dispatch.retryTask(scheduler, task, {
          dependents: operation.dependents,
          force: operation.force,
        });
      default:
        return dispatch.retryTask(scheduler, parseTaskId(ids[0] ?? "") ?? task, {
          dependents: true,
          force: false,
        });
    }
  }

  function hangUp() {
    caller.gone = true;
    for (const listener of hangUps) listener();
  }

  return { perform, hangUp };
}
