// Judges what a poll was given. Where the contract leaves a choice, as of which bot to reserve, the model
// says "may" and accepts either answer.
import { deepStrictEqual, fail } from "node:assert";
import { mayLend } from "./backfill.ts";
import {
  controllersFor,
  costOf,
  groupsOf,
  hasRoom,
  isAtMaxRunning,
  isFull,
  matches,
  matchingBots,
  hasOtherBot,
  queuedInOrder,
  shortBudgets,
  takenOn,
  takesWork,
} from "./eligibility.ts";
import { cascade, lose, release, see } from "./life-cycle.ts";
import { urgentTasks } from "./preemption.ts";
import { noteDeploy } from "./retry.ts";
import {
  attemptOf,
  type Bot,
  type Offers,
  type Pool,
  type Registration,
  stepOf,
  type Task,
  type Want,
} from "./state.ts";

export interface Ask {
  maxTasks: number;
  leaseSecs: number;
  claimId?: string;
  task?: string;
}

export interface Grant {
  id: string;
  lease: string;
  attempt: number;
  controller?: string;
  resources?: Offers;
}

export function register(pool: Pool, name: string, said: Registration) {
  if (!pool.bot(name))
    pool.bots.push({
      name,
      dimensions: {},
      live: true,
      seenAt: 0,
      errors: 0,
      failures: 0,
      coolingUntil: 0,
      oldSessions: [],
    });
  const bot = pool.bot(name)!;
  const { dimensions, capacity, resources, role, onlyFor, unhealthy, session = bot.session } = said;
  if (bot.session !== undefined && session !== bot.session) {
    for (const task of pool.heldBy(bot)) lose(pool, task);
    bot.oldSessions.push(bot.session);
  }
  see(pool, Object.assign(bot, { dimensions, capacity, resources, role, onlyFor, unhealthy, session }));
  return bot;
}

/** A drained bot stays listed, so that its drain lasts. */
export function forget(pool: Pool, bot: Bot, endAttempt: typeof lose | typeof release) {
  for (const task of pool.heldBy(bot)) endAttempt(pool, task);
  if (bot.drained) bot.live = false;
  else pool.bots = pool.bots.filter((other) => other !== bot);
}

const shapeOf = (task: Task) =>
  JSON.stringify([stepOf(task).dimensions, costOf(task), task.request.resources, task.request.runsOn]);

/** No reservation outlives the tasks that it is for, or its bot's service. */
export function dropStaleWants(pool: Pool) {
  const shapes = pool.inState("queued").map(shapeOf);
  pool.wants = pool.wants.filter(
    ({ shape, bot }) => shapes.includes(shape) && pool.bots.includes(bot) && takesWork(pool, bot),
  );
}

function wantOf(pool: Pool, bot: Bot, task: Task): Want | undefined {
  const want = {
    shape: shapeOf(task),
    task: { ...task },
    bot,
    holdsBot: !hasRoom(pool, bot, task),
    groups: shortBudgets(pool, bot, task),
  };
  return want.holdsBot || want.groups.length > 0 ? want : undefined;
}

function holdsBack(pool: Pool, want: Want, bot: Bot, task: Task) {
  return (
    (want.holdsBot && want.bot === bot) ||
    groupsOf(pool, bot, task).some((group) => want.groups.includes(group))
  );
}

const mayAllBeHeld = (bots: Bot[], wants: Want[]) =>
  bots.every((bot) => wants.some((want) => want.holdsBot && want.bot === bot));

function isWithheld(pool: Pool, bot: Bot, task: Task) {
  const { avoid } = task;
  // A bot whose tasks keep failing may be held back, while there is another.
  const isSuspect = bot.failures >= 5 && matchingBots(pool, task).some((other) => other !== bot);
  if (avoid?.bot !== bot.name || avoid.until <= pool.now) return isSuspect ? "maybe" : "no";
  if (avoid.aloneAt === undefined) return "yes";
  return isSuspect || hasOtherBot(pool, task) ? "maybe" : "no";
}

/** It takes a moment to find that no other bot could take a retry. */
export const isJustOffered = (pool: Pool, task: Task) => task.avoid?.aloneAt === pool.now;

/** What the bot may be given next, best first. It must get nothing worse than the first that it is owed. */
export function optionsFor(pool: Pool, bot: Bot, ask: Ask, doubted = new Set<Task>()) {
  const options: { task: Task; isOwed: boolean }[] = [];
  if (pool.settings.paused || !takesWork(pool, bot) || isFull(pool, bot)) return options;
  const controllers = pool.settings.controlCost === 0 ? [bot] : controllersFor(pool, bot);
  const hasController = controllers.length > 0;
  const possible: Want[] = [];
  const certain: Want[] = [];
  const urgent = urgentTasks(pool);
  for (const task of queuedInOrder(pool)) {
    const mayBeHeld =
      urgent.length > 0 ||
      doubted.has(task) ||
      mayAllBeHeld(controllers, possible) ||
      possible.some((want) => holdsBack(pool, want, bot, task));
    const withheld = isWithheld(pool, bot, task);
    const isOpen =
      hasController && withheld !== "yes" && matches(pool, bot, task) && !isAtMaxRunning(pool, bot, task);
    const isSure = !mayBeHeld && withheld === "no";
    const want = isOpen ? wantOf(pool, bot, task) : undefined;
    if (mayBeHeld) doubted.add(task);
    if (want && !ask.task) {
      const hasRival = pool.wants.some((other) => other.shape === want.shape && other.bot !== bot);
      if (isSure && !hasRival && !task.justQueued) certain.push(want);
      pool.wants.push(want);
    }
    const isHeld =
      certain.some((above) => holdsBack(pool, above, bot, task)) &&
      !possible.some((above) => holdsBack(pool, above, bot, task) && mayLend(pool, above, bot, task));
    if (isOpen && !want && !isHeld && (ask.task ?? task.id) === task.id)
      options.push({ task, isOwed: isSure });
    possible.push(...pool.wants.filter(({ shape }) => shape === shapeOf(task)));
  }
  return options;
}

/** Fails unless the task got what it takes, and no unit that another has. */
function checkResources(pool: Pool, bot: Bot, task: Task, { resources = {} }: Grant) {
  deepStrictEqual(Object.keys(resources), Object.keys(task.request.resources ?? {}));
  for (const [name, given] of Object.entries(resources)) {
    const offered = bot.resources![name]!;
    if (!Array.isArray(offered)) deepStrictEqual(given, takenOn(bot, task, name));
    else {
      const held = pool.heldBy(bot).flatMap((other) => attemptOf(other).resources?.[name] ?? []);
      const own = offered.filter((unit) => (given as string[]).includes(unit) && !held.includes(unit));
      deepStrictEqual([given, own.length], [own, Math.min(takenOn(bot, task, name), offered.length)]);
    }
  }
}

function start(pool: Pool, bot: Bot, task: Task, { leaseSecs, claimId }: Ask, grant: Grant) {
  const cost = pool.settings.controlCost;
  const controller = controllersFor(pool, bot).find(({ name }) => name === grant.controller);
  if (cost > 0 ? !controller : grant.controller)
    fail(`${task.id} must not be controlled by ${grant.controller}`);
  checkResources(pool, bot, task, grant);
  task.attempts.push({
    resources: grant.resources,
    bot,
    lease: grant.lease,
    leaseSecs,
    claimId,
    startedAt: pool.now,
    leaseUntil: pool.now + leaseSecs * 1000,
    controller: controller && { bot: controller, cost },
  });
  if (grant.attempt !== task.attempts.length) fail(`${task.id} is not on attempt ${grant.attempt}`);
  task.state = "running";
  if (task.holder) task.holder.started = true;
  noteDeploy(pool, task);
  pool.served.push(task.request.owner);
  if (isFull(pool, bot)) pool.wants = pool.wants.filter((want) => want.bot !== bot);
}

export const liveLeases = (pool: Pool, bot: Bot, claimId: string | undefined) =>
  pool
    .heldBy(bot)
    .flatMap((task) => (claimId && attemptOf(task).claimId === claimId ? [attemptOf(task).lease] : []));

/** Fails unless the grants are the bot's best, and all that it was owed. `racing` excuses both. */
export function acceptGrants(pool: Pool, bot: Bot, ask: Ask, grants: Grant[], racing = false) {
  const doubted = new Set<Task>();
  if (grants.length > ask.maxTasks) fail(`${bot.name} got more than ${ask.maxTasks} tasks`);
  cascade(pool);
  for (let at = 0; at < ask.maxTasks && at <= grants.length; at++) {
    const grant = grants[at];
    for (const task of pool.inState("queued")) {
      // Other work may come before a retry that was just offered, but idleness may not.
      if (racing || (isJustOffered(pool, task) && grants.length > 0)) doubted.add(task);
    }
    const options = optionsFor(pool, bot, ask, doubted);
    const given = options.find(({ task }) => task.id === grant?.id);
    if (grant && !given) fail(`${bot.name} may not run ${grant.id}`);
    const owed = options.find((option) => option === given || option.isOwed);
    if (owed !== given) fail(`${bot.name} should get ${owed!.task.id}, not ${grant?.id ?? "nothing"}`);
    if (grant) start(pool, bot, given!.task, ask, grant);
  }
}
