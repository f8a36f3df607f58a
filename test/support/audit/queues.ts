// Queues, their lanes, and everything that running attempts are counted in.
import type { Task } from "../../../src/engine/records/task.ts";
import { roomToControl } from "../../../src/rules/control.ts";
import { groupsOfBot, groupsOfTask } from "../../../src/rules/groups.ts";
import { formatLane } from "../../../src/rules/lane.ts";
import { COST_UNIT } from "../../../src/rules/policy.ts";
import { queueNumber } from "../../../src/rules/queue-number.ts";
import { type Findings, groupBy, idsOf, mapOf, sum } from "./findings.ts";
import { decodeOwner, decodeQueue } from "./layouts.ts";
import type { StoredPool } from "./stored-pool.ts";

const costOf = (task: Task) => task.options.cost ?? COST_UNIT;
const loadOf = (tasks: Task[] = []) => ({ running: tasks.length, used: sum(tasks.map(costOf)) });
const inState = ({ tasks }: StoredPool, state: string) =>
  [...tasks.values()].filter((task) => task.state === state);
export const stepOf = (task: Task) => task.options.fallbacks?.[(task.notes.step ?? 0) - 1];

const readQueues = (stored: StoredPool) => stored.table("queues", decodeQueue);

function laneOf({ policy }: StoredPool, task: Task) {
  const { queue, options, notes } = task;
  const owner = policy.order === "fair" ? options.owner : undefined;
  const prefer = options.prefer?.digest;
  const runsOnControl = options.runsOnControl === true;
  const cost = costOf(task);
  const special = notes.irregular || notes.avoid || owner || prefer || runsOnControl || policy.agingMs;
  if (cost === COST_UNIT && !special) return queue;
  return formatLane({ queue, cost, runsOnControl, avoid: notes.avoid, owner, prefer });
}

export function auditLanes(stored: StoredPool, found: Findings) {
  const { pool, policy } = stored;
  const queued = inState(stored, "queued");
  const heads = new Map<string, number>();
  for (const [lane, tasks] of groupBy(queued, (task) => laneOf(stored, task))) {
    const numbers = mapOf(tasks, ({ id, priority, ticket, notes }) => [
      id,
      queueNumber(policy, priority, ticket, notes.front),
    ]);
    found.sameEntries(`lane ${JSON.stringify(lane)}`, stored.scores(`lane:${lane}`), numbers);
    heads.set(
      lane,
      [...numbers.values()].reduce((left, right) => Math.min(left, right)),
    );
  }
  found.same("the queued cost", pool.queuedCost, loadOf(queued).used);
  found.sameEntries("heads", stored.scores("heads"), policy.order === "fair" ? new Map() : heads);
  found.sameEntries(
    "head-numbers",
    stored.table("head-numbers", (packed) => packed.readDoubleLE()),
    heads,
  );

  const outsidePlainLanes = queued.filter((task) => laneOf(stored, task) !== task.queue);
  for (const [hash, tasks] of groupBy(outsidePlainLanes, (task) => task.queue)) {
    const ages = mapOf(tasks, (task) => [task.id, task.queuedAt]);
    found.sameEntries(`ages of ${hash}`, stored.scores(`ages:${hash}`), ages);
  }

  const unjudged = [...stored.tasks.values()].filter((task) => task.notes.unjudged);
  const lanes = mapOf(unjudged, (task) => [task.id, task.state === "queued" ? laneOf(stored, task) : "none"]);
  found.sameEntries("unjudged", stored.table("unjudged", String), lanes);
  found.same("the count of unjudged tasks", pool.unjudged, unjudged.length);

  const { reservations } = pool.gates;
  found.same(
    "the count of reservations",
    reservations.length,
    groupBy(reservations, (kept) => kept.lane).size,
  );
  for (const { lane, bot: name } of reservations) {
    const bot = stored.bots.get(name);
    found.check(heads.has(lane), `a reservation is for the empty lane ${JSON.stringify(lane)}`);
    found.check(
      !!bot?.live && !bot.draining && !bot.coolingOff,
      `${name} takes no work, but has a reservation`,
    );
  }
}

export function auditQueues(stored: StoredPool, found: Findings) {
  const queues = readQueues(stored);
  const needs = stored.table("needs", String);
  const active = groupBy([...inState(stored, "queued"), ...inState(stored, "running")], (task) => task.queue);
  const depths = new Map<string, number>();
  found.sameMembers("needs", needs.keys(), queues.keys());
  for (const hash of active.keys()) found.check(queues.has(hash), `queue ${hash} has tasks but no record`);
  for (const [hash, { queued, running, used, samples }] of queues) {
    const tasks = active.get(hash) ?? [];
    const load = loadOf(tasks.filter((task) => task.state === "running"));
    found.same(`queue ${hash}`, { queued, running, used }, { queued: tasks.length - load.running, ...load });
    found.same(`the count of samples of ${hash}`, samples, stored.members(`samples:${hash}`).length);
    for (const task of tasks)
      found.same(`the needs of ${hash}`, needs.get(hash), stored.text((stepOf(task) ?? task).needs));
    if (tasks.length > 0) depths.set(hash, tasks.length - load.running);
    else found.check(stored.timers.has(`q${hash}`), `the empty queue ${hash} would be kept for ever`);
  }
  found.sameEntries("depths", stored.scores("depths"), depths);
  found.same("the count of active queues", stored.pool.activeQueues, active.size);
}

export function auditBots(stored: StoredPool, found: Findings) {
  const { bots } = stored;
  const running = inState(stored, "running");
  const held = groupBy(running, (task) => task.attempts.at(-1)?.bot);
  const controllerOf = (task: Task) => task.attempts.at(-1)?.notes.controller;
  const controlled = groupBy(running, (task) => controllerOf(task)?.name);
  for (const name of held.keys()) found.check(bots.has(name), `${name} holds tasks but has no record`);
  for (const [name, bot] of bots) {
    found.same(`the load of ${name}`, { running: bot.running, used: bot.used }, loadOf(held.get(name)));
    const holds = stored.members(`held:${name}`).concat(bot.held || []);
    found.sameMembers(`what ${name} holds`, holds, idsOf(held.get(name)));
    const controls = (controlled.get(name) ?? []).filter((task) => controllerOf(task)!.since === bot.since);
    found.same(
      `controlUsed of ${name}`,
      bot.controlUsed,
      sum(controls.map((task) => controllerOf(task)!.cost)),
    );
    found.sameMembers(`what ${name} controls`, stored.members(`controlling:${name}`), idsOf(controls));
  }
  const controllers = [...bots.values()].filter((bot) => bot.role !== "execution");
  const rooms = mapOf(controllers, (bot) => [bot.name, roomToControl(bot)]);
  found.sameEntries("controllers", stored.scores("controllers"), rooms);
  found.sameMembers("profiles", stored.table("profiles", String).keys(), bots.keys());
  found.same(
    "the count of live bots",
    stored.pool.liveBots,
    [...bots.values()].filter((bot) => bot.live).length,
  );
}

export function auditGroups(stored: StoredPool, found: Findings) {
  const { pool, policy, bots } = stored;
  // Usage is being counted anew.
  if (pool.sweep) return;
  const profiles = stored.table("profiles", (json) => JSON.parse(String(json)));
  const needs = stored.table("needs", (json) => JSON.parse(String(json)));
  const ofBot = (name: string) => groupsOfBot(policy, profiles.get(name)?.has ?? {}, name);
  const ofQueue = (hash: string) => groupsOfTask(policy, needs.get(hash) ?? {});
  for (const [name, bot] of bots) found.same(`the groups of ${name}`, bot.groups, ofBot(name));
  for (const [hash, queue] of readQueues(stored)) {
    if (queue.groupsRevision === pool.groupsRevision)
      found.same(`the groups of ${hash}`, queue.groups, ofQueue(hash));
  }
  const running = inState(stored, "running");
  const usage = policy.groups.map((_, group) =>
    loadOf(
      running.filter((task) => [...ofBot(task.attempts.at(-1)!.bot), ...ofQueue(task.queue)].includes(group)),
    ),
  );
  found.same("the groups' usage", pool.gates.usage, usage);
}

export function auditOwners(stored: StoredPool, found: Findings) {
  const owners = stored.table("owners", decodeOwner);
  const running = groupBy(inState(stored, "running"), (task) => task.options.owner ?? "");
  for (const name of owners.keys()) found.check(stored.timers.has(`o${name}`), `owner ${name} has no timer`);
  owners.set("", stored.pool.anonymous);
  for (const name of new Set([...owners.keys(), ...running.keys()]))
    found.same(`the running cost of owner "${name}"`, owners.get(name)?.used, loadOf(running.get(name)).used);
}

export function auditClaims(stored: StoredPool, found: Findings) {
  const claims = stored.table<{ tasks: string[]; live: number }>("claims");
  const leases = groupBy(inState(stored, "running"), ({ attempts }) => {
    const attempt = attempts.at(-1);
    return attempt?.notes.claimId && `${attempt.bot}\t${attempt.notes.claimId}`;
  });
  found.sameEntries(
    "live leases of claims",
    mapOf(claims, ([id, claim]) => [id, claim.live]),
    mapOf(leases, ([id, tasks]) => [id, tasks.length]),
  );
  for (const [id, tasks] of leases) {
    for (const task of tasks)
      found.check(!!claims.get(id)?.tasks.includes(task.id), `claim ${id} lacks ${task.id}`);
  }
}
