// Which bot may run which task, and in what order.
import {
  attemptOf,
  type Bot,
  type Group,
  isDraining,
  type Pool,
  stepOf,
  type Task,
  type Values,
} from "./state.ts";

const thousandths = (amount: number) => Math.round(amount * 1000);
const total = (amounts: number[]) => amounts.reduce((sum, amount) => sum + thousandths(amount), 0) / 1000;
export const costOf = (task: Task) => task.request.cost ?? 1;
const roleOf = (bot: Bot) => bot.role ?? "execution";

function meets(need: string, value: string | undefined): boolean {
  if (need.includes("|")) return need.split("|").some((side) => meets(side, value));
  if (need === "*") return value !== undefined;
  if (need.startsWith("!")) return value !== need.slice(1);
  return need.startsWith(">=") ? Number(value) >= Number(need.slice(2)) : value === need;
}

const meetsAll = (needs: Values, has: Values) =>
  Object.entries(needs).every(([key, need]) => meets(need, has[key]));
const valuesOf = (bot: Bot) => ({ ...bot.dimensions, id: bot.name });

/** Whether the bot is of the right sort for the task, whatever its size. */
export function suits(bot: Bot, task: Task) {
  const needs = stepOf(task).dimensions;
  return (
    meetsAll(needs, valuesOf(bot)) &&
    (bot.onlyFor?.some((key) => key in needs) ?? true) &&
    ["hybrid", task.request.runsOn ?? "execution"].includes(roleOf(bot))
  );
}

export function groupsOf(pool: Pool, bot: Bot, task: Task) {
  return Object.values(pool.settings.groups)
    .filter((group) => group !== null)
    .filter(({ of, dimensions }) =>
      meetsAll(dimensions, of === "bots" ? valuesOf(bot) : stepOf(task).dimensions),
    );
}

const runningIn = (pool: Pool, group: Group) =>
  pool.inState("running").filter((task) => groupsOf(pool, attemptOf(task).bot, task).includes(group));

export const controlledBy = (pool: Pool, bot: Bot) =>
  pool.inState("running").filter((task) => attemptOf(task).controller?.bot === bot);

export const usedOn = (pool: Pool, bot: Bot) =>
  total([
    ...pool.heldBy(bot).map(costOf),
    ...controlledBy(pool, bot).map((task) => attemptOf(task).controller!.cost),
  ]);

const costOn = (pool: Pool, bot: Bot, task: Task) =>
  total([costOf(task), roleOf(bot) === "execution" ? 0 : pool.settings.controlCost]);

function fits(pool: Pool, limit: number | null | undefined, used: number, cost: number) {
  if (limit === undefined || limit === null || total([used, cost]) <= limit) return true;
  return pool.settings.oversize === "runAlone" && used === 0 && limit > 0;
}

const countOf = (offer: number | string[] = 0) => (Array.isArray(offer) ? offer.length : offer);

/** What a task has of a resource, or would take of it on this bot. Named units are taken whole. */
export function takenOn(bot: Bot, task: Task, name: string) {
  if (task.state === "running") return countOf(attemptOf(task).resources?.[name]);
  const amount = task.request.resources?.[name] ?? 0;
  return Array.isArray(bot.resources?.[name]) ? Math.ceil(amount) : amount;
}

function hasResources(pool: Pool, bot: Bot, task: Task, others: Task[]) {
  return Object.keys(task.request.resources ?? {}).every((name) => {
    const used = total(others.map((other) => takenOn(bot, other, name)));
    return fits(pool, countOf(bot.resources?.[name]), used, takenOn(bot, task, name));
  });
}

/** Whether the bot could run the task once nothing else ran. */
export function matches(pool: Pool, bot: Bot, task: Task) {
  return (
    suits(bot, task) &&
    hasResources(pool, bot, task, []) &&
    fits(pool, bot.capacity, 0, costOn(pool, bot, task)) &&
    groupsOf(pool, bot, task).every((group) => fits(pool, group.budget, 0, costOf(task)))
  );
}

export const matchingBots = (pool: Pool, task: Task) =>
  pool.bots.filter((bot) => bot.live && matches(pool, bot, task));
export const takesWork = (pool: Pool, bot: Bot) =>
  bot.live && !isDraining(bot) && bot.coolingUntil <= pool.now;

/** Whether a bot could take a retry, other than the one that failed it. */
export const hasOtherBot = (pool: Pool, task: Task) =>
  matchingBots(pool, task).some((bot) => bot.name !== task.avoid?.bot && takesWork(pool, bot));

export function hasRoom(pool: Pool, bot: Bot, task: Task) {
  if (bot.capacity === undefined) return pool.heldBy(bot).length === 0;
  return (
    fits(pool, bot.capacity, usedOn(pool, bot), costOn(pool, bot, task)) &&
    hasResources(pool, bot, task, pool.heldBy(bot))
  );
}

/** As `hasRoom`, if the bot had only these tasks and controlled none. */
export function hasRoomBeside(pool: Pool, bot: Bot, task: Task, others: Task[]) {
  if (bot.capacity === undefined) return others.length === 0;
  return (
    fits(pool, bot.capacity, total(others.map(costOf)), costOf(task)) && hasResources(pool, bot, task, others)
  );
}

export const isFull = (pool: Pool, bot: Bot) =>
  bot.capacity === undefined ? pool.heldBy(bot).length > 0 : usedOn(pool, bot) >= bot.capacity;

export const isAtMaxRunning = (pool: Pool, bot: Bot, task: Task) =>
  groupsOf(pool, bot, task).some((group) => runningIn(pool, group).length >= (group.maxRunning ?? Infinity));

export const shortBudgets = (pool: Pool, bot: Bot, task: Task) =>
  groupsOf(pool, bot, task).filter(
    (group) => !fits(pool, group.budget, total(runningIn(pool, group).map(costOf)), costOf(task)),
  );

/** The bots that could control an attempt on this one. */
export function controllersFor(pool: Pool, runner: Bot) {
  if (roleOf(runner) !== "execution") return [runner];
  return pool.bots.filter(
    (bot) =>
      roleOf(bot) !== "execution" &&
      takesWork(pool, bot) &&
      total([usedOn(pool, bot), pool.settings.controlCost]) <= (bot.capacity ?? Infinity),
  );
}

function rankOf(pool: Pool, task: Task) {
  const { order, agingSecs, weights } = pool.settings;
  const { priority, front, arrival, request } = task;
  if (agingSecs !== null) return [task.arrivedAt + (priority - (front ? 1 : 0)) * agingSecs * 1000, arrival];
  const place = [-(front ?? 0), order === "lifo" ? -arrival : arrival];
  if (order !== "fair") return [priority, ...place];
  const running = pool.inState("running").filter((other) => other.request.owner === request.owner);
  const share = thousandths(total(running.map(costOf))) / (weights[request.owner ?? ""] ?? 1);
  return [priority, share, pool.served.lastIndexOf(request.owner), ...place];
}

export function queuedInOrder(pool: Pool) {
  const ranked = pool.inState("queued").map((task) => ({ task, rank: rankOf(pool, task) }));
  ranked.sort((left, right) => left.rank.map((part, at) => part - right.rank[at]!).find(Boolean) ?? 0);
  return ranked.map(({ task }) => task);
}
