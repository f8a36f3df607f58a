// Does each operation to the real pool and to the model, and checks the answer.
import { deepStrictEqual, fail, ok, strictEqual } from "node:assert";
import { type Ask, forget, liveLeases, register } from "./model/dispatch.ts";
import { matchingBots } from "./model/eligibility.ts";
import { plainReason } from "./model/explanation.ts";
import * as life from "./model/life-cycle.ts";
import { planRetry, renew } from "./model/retry.ts";
import { attemptOf, hasFailed, isFinal, type Pool, type Request, type Task } from "./model/state.ts";
import type { Draft, Operation, Reported } from "./operations.ts";
import type { Run } from "./run.ts";

type Of<Name> = Operation & { do: Name };

const LEASE_SECS = [10, 45, 5, 20];

const fromEnd = <T>(items: T[], place: number) => items.at(-1 - (place % items.length));

const hasRoomFor = (model: Pool, count: number) =>
  model.inState("blocked").length + model.inState("queued").length + count <= model.settings.maxWaiting;

/** Mostly one that is live. */
function pickLease({ model, leases }: Run, place: number) {
  const live = model.inState("running").map((task) => attemptOf(task).lease);
  return fromEnd(place < 8 && live.length > 0 ? live : leases, place);
}

function pickTask({ model }: Run, place: number) {
  const unfinished = model.tasks.filter((task) => !isFinal(task));
  return fromEnd(place < 10 ? unfinished : model.tasks, place);
}

function requestsFor(run: Run, drafts: Draft[]): Request[] {
  return drafts.map(({ after = [], ...draft }, at) => {
    const dependsOn = after.flatMap((place) => (place < at ? `t${place}` : (pickTask(run, place)?.id ?? [])));
    const key = draft.concurrency?.key;
    const concurrency = key ? drafts.find((other) => other.concurrency?.key === key)!.concurrency : undefined;
    return { ...draft, alias: `t${at}`, dependsOn: [...new Set(dependsOn)], concurrency };
  });
}

async function submit(run: Run, { drafts, repeat }: Of<"submit">) {
  const { model } = run;
  const requests = requestsFor(run, drafts);
  const tasks = requests.map((request, at) => ({
    ...request,
    pool: run.name,
    tags: { ...request.tags, every: "one" },
    idempotencyKey: repeat ? `${model.now}-${at}` : undefined,
  }));
  const send = async (status: number): Promise<string[]> => {
    if (tasks.length === 1) return [(await run.send("POST", "/v1/tasks", tasks[0], status)).body.id];
    return (await run.send("POST", "/v1/tasks/batch", { tasks }, status)).body.tasks?.map(
      ({ id }: Task) => id,
    );
  };
  if (!hasRoomFor(model, tasks.length)) return void (await send(429));
  const ids = await send(201);
  if (repeat) deepStrictEqual(await send(200), ids);
  life.submit(model, requests, ids);
}

function pollBody(run: Run, name: string, ask: Omit<Ask, "leaseSecs">) {
  const place = Number(name.slice(1));
  return {
    pool: run.name,
    bot: name,
    ...run.fleet[place]!,
    leaseSecs: LEASE_SECS[place]!,
    waitSecs: 0,
    ...ask,
  };
}

/** Returns how many tasks the bot got. */
async function poll(
  run: Run,
  name: string,
  ask: Omit<Ask, "leaseSecs">,
  reports: Reported[] = [],
  session?: string,
) {
  const { model } = run;
  const finished = reports.flatMap(({ lease: place, outcome }) => {
    const lease = pickLease(run, place);
    return lease ? [{ lease, outcome }] : [];
  });
  const body = { ...pollBody(run, name, ask), finished, session };
  if (session && model.bot(name)?.oldSessions.includes(session))
    return void (await run.send("POST", "/v1/poll", body, 409));

  const reply = (await run.send("POST", "/v1/poll", body, 200)).body;
  deepStrictEqual(
    reply.finished.map(({ accepted }: { accepted: boolean }) => accepted),
    finished.map(({ lease, outcome }) => life.finish(model, lease, outcome)),
  );
  const bot = register(model, name, body);
  const repeated = ask.maxTasks === 0 ? [] : liveLeases(model, bot, ask.claimId);
  if (repeated.length === 0) await run.acceptReply(bot, body, reply.tasks);
  else deepStrictEqual(reply.tasks.map(({ lease }: { lease: string }) => lease).sort(), repeated.sort());
  return reply.tasks.length as number;
}

/** A poll for this very task shows whether it was ready. */
async function explain(run: Run, task: Task) {
  const { model } = run;
  const explanation = (await run.send("GET", `/v1/tasks/${task.id}/explain`, undefined, 200)).body;
  const plain = plainReason(model, task);
  if (plain) strictEqual(explanation.reason, plain);
  if (task.state !== "queued") return;
  if (!plain) strictEqual(explanation.matchingBots, matchingBots(model, task).length);
  // A parked bot that could take it would have.
  const probes = model.bots.filter((bot) => bot.live && !bot.parked);
  let wasTaken = false;
  for (const { name } of probes) wasTaken ||= (await poll(run, name, { maxTasks: 1, task: task.id })) === 1;
  strictEqual(explanation.reason === "ready", wasTaken, `${explanation.reason}, but taken: ${wasTaken}`);
}

async function retry(run: Run, task: Task, { dependents, force }: Of<"retry">) {
  const { model } = run;
  const send = (status: number) =>
    run.send("POST", `/v1/tasks/${task.id}/retry`, { dependents, force }, status);
  const renewed = planRetry(model, task, dependents, force);
  if (!renewed) return void (await send(409));
  if (renewed.length > 0 && !hasRoomFor(model, renewed.length)) return void (await send(429));
  const { body } = await send(renewed.length > 0 ? 201 : 200);
  const made: { id: string; retryOf: string }[] = [body, ...body.dependents];
  renew(
    model,
    renewed,
    (old) => made.findLast(({ retryOf }) => retryOf === old.id)?.id ?? fail(`${old.id} was not renewed`),
  );
  strictEqual(body.id, task.retriedAs!.id);
}

async function onTask(run: Run, operation: Operation & { task: number }, task: Task) {
  const { model } = run;
  const path = `/v1/tasks/${task.id}`;
  if (operation.do === "explain") await explain(run, task);
  else if (operation.do === "retry") await retry(run, task, operation);
  else if (operation.do === "cancel") {
    await run.send("POST", `${path}/cancel`, { force: operation.force }, 200);
    life.cancel(model, task, "requested", operation.force);
  } else if (operation.do === "move") {
    const { priority, front } = operation;
    const waits = task.state === "blocked" || task.state === "queued";
    await run.send("PATCH", path, { priority, front }, waits ? 200 : 409);
    if (!waits) return;
    task.priority = priority ?? task.priority;
    life.sendToFront(model, task, front);
  } else {
    await run.send("DELETE", path, undefined, 204);
    life.erase(model, task);
  }
}

async function onLease(run: Run, operation: Operation & { lease: number }, lease: string) {
  const { model } = run;
  const path = `/v1/leases/${lease}/${operation.do}`;
  const task = life.leasedTask(model, lease);
  if (operation.do === "finish") {
    const { outcome } = operation;
    await run.send("POST", path, { outcome }, life.finish(model, lease, outcome) ? 200 : 409);
  } else if (operation.do === "output") await run.send("POST", path, "x".repeat(400), 200, task ? 200 : 409);
  else if (!task) await run.send("POST", path, {}, 409);
  else if (operation.do === "heartbeat")
    strictEqual((await run.send("POST", path, {}, 200)).body.stop, life.heartbeat(model, task));
  else {
    await run.send("POST", path, {}, 200);
    life.release(model, task);
  }
}

async function onBot(run: Run, operation: Operation & { bot: number }, place: number) {
  const { model } = run;
  const name = `b${place}`;
  const bot = model.bot(name);
  if (operation.do === "drain" || operation.do === "resume") {
    await run.send("POST", `/v1/bots/${name}/${operation.do}?pool=${run.name}`, {}, bot ? 200 : 404);
    if (bot)
      Object.assign(
        bot,
        operation.do === "drain" ? { drained: true } : { drained: false, errors: 0, coolingUntil: 0 },
      );
  } else if (operation.do === "removeBot") {
    await run.send(
      "DELETE",
      `/v1/bots/${name}?pool=${run.name}`,
      undefined,
      bot ? (bot.drained ? 200 : 204) : 404,
    );
    if (bot?.parked) deepStrictEqual((await run.answerTo(name)).grants, []);
    if (bot) forget(model, bot, life.lose);
  } else if (bot?.parked) {
    if (operation.do === "hangUp") await run.hangUp(name);
  } else if (operation.do === "park") {
    const body = pollBody(run, name, { maxTasks: operation.maxTasks });
    await run.park(register(model, name, body), body, body);
  } else if (operation.do === "poll") {
    const { maxTasks, claimId, finished, session } = operation;
    await poll(run, name, { maxTasks, claimId }, finished, session);
  } else if (operation.do === "change") {
    run.fleet[place] = operation.to;
    await poll(run, name, { maxTasks: 1 });
  } else if (operation.do === "leave") {
    await run.send("POST", "/v1/poll", { pool: run.name, bot: name, leave: true }, 200);
    if (bot) forget(model, bot, life.release);
  }
}

export async function configure(run: Run, patch: Of<"configure">["patch"]) {
  const { model } = run;
  const before = model.settings;
  const merged = {
    weights: { ...before.weights, ...patch.weights },
    groups: { ...before.groups, ...patch.groups },
  };
  const after = { ...before, ...patch, ...merged };
  const reorders = after.order !== before.order || after.agingSecs !== before.agingSecs;
  const { status } = await run.send("PATCH", `/v1/pools/${run.name}`, patch, 200, 409);
  if (status === 409) return ok(reorders && model.inState("queued").length > 0, "the change was refused");
  model.settings = after;
  model.wants = [];
}

async function cancelTagged(run: Run, { running }: Of<"cancelTagged">) {
  const { model } = run;
  const { body } = await run.send(
    "POST",
    "/v1/tasks/cancel",
    { pool: run.name, tags: { pr: "1" }, running },
    200,
  );
  const tagged = model.tasks.filter((task) => task.request.tags?.pr === "1" && !isFinal(task));
  const waiting = tagged.filter((task) => task.state !== "running");
  const canceled = running ? tagged : waiting;
  const falls = (task: Task): boolean =>
    canceled.includes(task) ||
    (task.state === "blocked" && task.request.runIf !== "ended" && task.dependencies.some(falls));
  const dependents = model.tasks.filter(falls).length - canceled.length;
  deepStrictEqual(
    { dependents: 0, ...body },
    { canceled: waiting.length, stillRunning: tagged.length - waiting.length, dependents },
  );
  for (const task of canceled) life.cancel(model, task, "requested");
}

export async function perform(run: Run, operation: Operation) {
  if ("bot" in operation) return onBot(run, operation, operation.bot % run.fleet.length);
  if ("task" in operation) {
    const failed = operation.do === "retry" && operation.task < 10 && run.model.tasks.filter(hasFailed);
    const task = failed ? fromEnd(failed, operation.task) : pickTask(run, operation.task);
    return task && onTask(run, operation, task);
  }
  if ("lease" in operation) {
    const lease = pickLease(run, operation.lease);
    return lease && onLease(run, operation, lease);
  }
  if (operation.do === "submit") return submit(run, operation);
  if (operation.do === "configure") return configure(run, operation.patch);
  if (operation.do === "cancelTagged") return cancelTagged(run, operation);
  return operation.do === "wait" ? run.pass(operation.secs * 1000) : run.outage();
}
