// Each check works out from the tasks what some keys must hold.
import { entryOf } from "../../../src/core/collections/multimap.ts";
import type { BotRecord } from "../../../src/core/fleet/bot.ts";
import type { HolderRecord } from "../../../src/core/policies/concurrency.ts";
import { manifestsOf } from "../../../src/core/policies/files.ts";
import type { KeyRecord } from "../../../src/core/policies/rollbacks.ts";
import { queueNumber } from "../../../src/core/queues/queue-number.ts";
import { bytesOfTask } from "../../../src/core/sizes.ts";
import { marksOf } from "../../../src/core/tasks/filter.ts";
import { idempotencyRecord, keysOf } from "../../../src/core/tasks/idempotency.ts";
import { hasOutput } from "../../../src/core/tasks/output.ts";
import { pageNameOf } from "../../../src/core/tasks/pages.ts";
import { fallbackOf, lastAttempt } from "../../../src/core/tasks/task.ts";
import { fieldsOf, requestSlots, resultSlots, textField } from "../../../src/core/tasks/texts.ts";
import { hasFailed } from "../../../src/core/tasks/versions.ts";
import { TaskState } from "../../../src/protocol/index.ts";
import { LOG_LENGTHS, type LogName } from "../../../src/store/pool/keys.ts";
import { bytesOfNotice, type Notice } from "../../../src/store/pool/writes.ts";
import { type Recount, sum } from "./recount.ts";

function groupBy<Item>(items: Item[], nameOf: (item: Item) => string) {
  const groups = new Map<string, Item[]>();
  for (const item of items) entryOf(groups, nameOf(item), (): Item[] => []).push(item);
  return groups;
}

const countsOf = (names: string[]) =>
  new Map([...groupBy(names, (name) => name)].map(([name, all]) => [name, all.length]));

export function totals(pool: Recount) {
  const { tasks, ended, stored, keys } = pool;
  const { totals } = pool.pool;
  const counts = countsOf(tasks.map(({ state }) => state));
  for (const state of TaskState.options) {
    const [found, kept] = [totals.tasks[state], counts.get(state) ?? 0];
    // A final state also counts the tasks that have been erased.
    const isLive = state === "blocked" || state === "queued" || state === "running";
    pool.equal(`the count of ${state} tasks`, found, isLive ? kept : Math.max(found, kept));
  }
  pool.equal("keptEnded", totals.keptEnded, ended.length);
  pool.equal("the bytes of ended tasks", totals.bytes.ended, sum(ended, bytesOfTask));
  for (const { id, ticket, notes } of tasks) {
    const isBehind =
      ticket > totals.ticket ||
      (notes.front ?? 0) > totals.front ||
      parseInt(pageNameOf(id), 16) > totals.page;
    pool.check(!isBehind, `the totals could give the id, ticket or front of ${id} again`);
  }
  for (const name of Object.keys(LOG_LENGTHS) as LogName[])
    pool.equal(`the last item of the log of ${name}`, stored.number(keys.log(name)), totals.logged[name]);
}

export function queues(pool: Recount) {
  const { unfinished, stored, keys } = pool;
  const known = pool.records("queue");
  const queued = groupBy(
    unfinished.filter(({ state }) => state === "queued"),
    ({ queue }) => queue,
  );
  for (const { id, state, queue } of unfinished)
    pool.check(state === "blocked" || known.has(queue), `the queue of ${id} has no record`);
  for (const hash of known.keys()) {
    const numbers = (queued.get(hash) ?? []).map(
      ({ id, priority, ticket, notes }) =>
        [id, queueNumber(pool.pool, priority, ticket, notes.front)] as const,
    );
    pool.sameEntries(`queue ${hash}`, stored.scores(keys.queue(hash)), new Map(numbers));
  }
}

export function bots(pool: Recount) {
  const known = pool.records<BotRecord>("bot");
  const liveBots = Number(pool.stored.hash(pool.keys.header).get("liveBots"));
  pool.equal(
    "liveBots",
    liveBots,
    sum([...known.values()], ({ live }) => Number(live)),
  );
  for (const task of pool.tasks) {
    const open = task.attempts.filter(({ endedAt }) => endedAt === undefined);
    pool.equal(`the open attempts of ${task.id}`, open, task.state === "running" ? [lastAttempt(task)] : []);
    for (const { bot } of open) pool.check(known.has(bot), `${task.id} runs on ${bot}, which has no record`);
  }
}

export function pages(pool: Recount) {
  const { ended, stored, keys } = pool;
  pool.sameEntries(
    "ended tasks on page",
    pool.records("page"),
    countsOf(ended.map(({ id }) => pageNameOf(id))),
  );
  for (const [page, tasks] of groupBy(ended, ({ id }) => pageNameOf(id))) {
    // Marks outlast the task that made them, as entries of the list of ended tasks do.
    const marks = new Set(stored.members(keys.marks(page)));
    for (const mark of marksOf(tasks)) pool.check(marks.has(mark), `page ${page} lacks the mark ${mark}`);
  }
  const listed = stored.members(keys.ended).filter((id) => pool.byId.has(id));
  pool.sameEntries("the list of ended tasks", countsOf(listed), countsOf(ended.map(({ id }) => id)));
}

export function texts(pool: Recount) {
  const { tasks, stored, keys } = pool;
  const requests = stored.hash(keys.requests);
  const fields = tasks.flatMap((task) => [
    ...fieldsOf(task, [...requestSlots(task), ...resultSlots(task)]),
    ...(requests.get(task.id)![0] === "#" ? [textField(task.id, "request")] : []),
  ]);
  pool.sameMembers("the hash of texts", stored.hash(keys.texts).keys(), fields);
}

export function output(pool: Recount) {
  const { tasks, ended, stored, keys } = pool;
  const sizes = tasks.flatMap(({ id, attempts }) =>
    attempts.map(({ notes }, at) => {
      const [found, size] = [stored.number(keys.output(id, at + 1)), notes.output?.stored ?? 0];
      pool.equal(`the length of output ${at + 1} of ${id}`, found, size);
      return size;
    }),
  );
  pool.equal("the bytes of output", pool.pool.totals.bytes.output, sum(sizes, Number));
  const expendable = ended.filter(hasOutput).map(({ id }) => id);
  pool.sameMembers("the set of expendable output", stored.scores(keys.expendable).keys(), expendable);
}

export function idempotency(pool: Recount) {
  const kept = [...pool.stored.hash(pool.keys.archive)].map(
    ([name, text]) => [name, JSON.parse(text).kept] as const,
  );
  pool.sameEntries("kept tasks", new Map(kept), countsOf(pool.tasks.flatMap(keysOf).map(idempotencyRecord)));
}

export function reuse(pool: Recount) {
  const runs = pool.ended.filter(
    (task) =>
      task.state === "succeeded" && !task.notes.reusedFrom && (fallbackOf(task) ?? task.options).reuse,
  );
  pool.sameMembers(
    "the reusable runs",
    pool.records("reusable").keys(),
    runs.map(({ id }) => id),
  );
}

export function webhooks(pool: Recount) {
  const { stored, keys } = pool;
  const { webhooks, bytes } = pool.pool.totals;
  const notices = [...stored.hash(keys.notices).values()].map((text) => JSON.parse(text) as Notice);
  pool.sameMembers("the outbox", stored.scores(keys.outbox).keys(), stored.hash(keys.notices).keys());
  pool.equal("pending webhooks", webhooks.pending, notices.length);
  pool.equal("failing webhooks", webhooks.failing, notices.filter(({ tries }) => tries > 0).length);
  pool.equal("the bytes of notices", bytes.notices, sum(notices, bytesOfNotice));
}

export function dependencies(pool: Recount) {
  const { byId, stored, keys } = pool;
  const lists = new Map<string, Set<string>>();
  for (const { id } of pool.ended.filter(({ state }) => state !== "succeeded"))
    lists.set(id, new Set(stored.members(keys.dependents(id))));
  for (const { id, notes } of byId.values())
    if (notes.hasDependents)
      pool.check(stored.members(keys.dependents(id)).length > 0, `${id} lacks its dependents`);
  const untold = pool.records("ending");
  for (const { id, state, options, attempts } of pool.unfinished) {
    for (const dependency of (options.dependsOn ?? []).flatMap((each) => byId.get(each) ?? [])) {
      const isAwaited = dependency.endedAt === undefined;
      pool.check(
        !isAwaited || (state === "blocked" && attempts.length === 0),
        `${id} did not wait for ${dependency.id}`,
      );
      if (!lists.has(dependency.id) || untold.has(dependency.id)) continue;
      if (!hasFailed(dependency) && !options.runIfEnded) continue;
      pool.check(lists.get(dependency.id)!.has(id), `the dependents of ${dependency.id} lack ${id}`);
    }
  }
}

export function concurrency(pool: Recount) {
  const holders = pool.records<HolderRecord>("holder");
  const members = pool.unfinished.filter(({ notes }) => notes.holder !== undefined);
  pool.sameMembers(
    "the holders",
    holders.keys(),
    members.map(({ notes }) => notes.holder!),
  );
  for (const { id, state, notes } of members)
    pool.check(
      state === "blocked" || holders.get(notes.holder!)?.hasKey,
      `${id} is ${state} without its key`,
    );
  const holding = [...holders.values()].filter(({ hasKey }) => hasKey);
  for (const [key, all] of groupBy(holding, (holder) => holder.key))
    pool.check(
      all.some(({ limit }) => limit >= all.length),
      `the key ${key} has ${all.length} holders, past its limit`,
    );
  for (const [key, { task }] of pool.records<KeyRecord>("key"))
    pool.check(pool.byId.has(task), `the record of the key ${key} outlasts its task`);
}

export function manifests(pool: Recount) {
  const named = pool.tasks.flatMap((task) => manifestsOf(task).map((hash) => `${hash} ${task.id}`));
  pool.sameMembers("the set of manifests", pool.stored.scores(pool.keys.manifests).keys(), named);
}
