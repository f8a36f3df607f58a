import { couldEverFit, fitsNow } from "./capacity.ts";
import { type Dimensions, matches } from "./match.ts";
import type { Ask, Group, PoolRules, Policy, Standing } from "./policy.ts";

function groupsWhere(policy: Policy, holds: (group: Group) => boolean): number[] {
  const found: number[] = [];
  for (let index = 0; index < policy.groups.length; index++) {
    if (holds(policy.groups[index]!)) found.push(index);
  }
  return found;
}

export function groupsOfBot(policy: Policy, has: Dimensions, name: string): number[] {
  return groupsWhere(policy, (group) => group.of === "bots" && matches(group.dimensions, has, name));
}

/** A task is in a group when its needs, read as values, meet the group's dimensions. */
export function groupsOfTask(policy: Policy, needs: Dimensions): number[] {
  const pinnedTo = needs["id"]?.[0] ?? "";
  return groupsWhere(policy, (group) => group.of === "tasks" && matches(group.dimensions, needs, pinnedTo));
}

export type GroupTest = (pool: PoolRules, index: number, cost: number) => boolean;

export function neverAdmits(pool: PoolRules, index: number, cost: number): boolean {
  return !couldEverFit(pool.policy, pool.policy.groups[index]!.budget, cost);
}

export function isAtMaxRunning(pool: PoolRules, index: number): boolean {
  const limit = pool.policy.groups[index]!.maxRunning;
  return limit !== undefined && pool.gates.usage[index]!.running >= limit;
}

export function isShortOfBudget(pool: PoolRules, index: number, cost: number): boolean {
  const budget = pool.policy.groups[index]!.budget;
  return budget !== undefined && !fitsNow(budget, pool.gates.usage[index]!.used, cost);
}

export function isFull(pool: PoolRules, index: number, cost: number): boolean {
  return isAtMaxRunning(pool, index) || isShortOfBudget(pool, index, cost);
}

/** The first group that this task on this bot would count in and for which the test holds. */
export function findGroup(pool: PoolRules, bot: Standing, ask: Ask, test: GroupTest): number | undefined {
  for (const index of bot.groups) if (test(pool, index, ask.cost)) return index;
  for (const index of ask.groups) if (test(pool, index, ask.cost)) return index;
  return undefined;
}
