// Task records, and the indexes that find, keep and erase them.
import type { Remembered } from "../../../src/engine/policies/idempotency.ts";
import type { Task } from "../../../src/engine/records/task.ts";
import type { Notice } from "../../../src/engine/wire/writes.ts";
import { type Findings, groupBy, idsOf, mapOf, sum } from "./findings.ts";
import { pointerIn } from "./layouts.ts";
import type { StoredPool } from "./stored-pool.ts";

const PAGE_SIZE = 128;
const FINAL_STATES = ["succeeded", "failed", "canceled", "expired"] as const;
export const isFinal = (task: Task) => (FINAL_STATES as readonly string[]).includes(task.state);
export const pageOf = (task: Task) => task.id.slice(0, -2);

export function auditStates(stored: StoredPool, found: Findings) {
  const { pool, tasks } = stored;
  const byState = groupBy(tasks.values(), (task) => task.state);
  const count = (state: string) => byState.get(state)?.length ?? 0;
  for (const state of ["blocked", "queued", "running"] as const)
    found.same(`the count of ${state} tasks`, pool.tasks[state], count(state));
  for (const state of FINAL_STATES) {
    const total = pool.tasks[state];
    found.check(
      total >= count(state),
      `the total of ${state} tasks is ${total}, but ${count(state)} are kept`,
    );
  }
  const final = [...tasks.values()].filter(isFinal);
  found.same("the count of kept final tasks", pool.keptFinal, final.length);
  // A deleted task stays on the list until retention reaches it.
  const ended = stored.members("ended").filter((id) => tasks.has(id));
  found.sameMembers("the list of ended tasks", ended, idsOf(final));
  found.same("the length of the list of ended tasks", ended.length, final.length);
}

export function auditAttempts({ pool, tasks }: StoredPool, found: Findings) {
  found.same(
    "the count of distinct tickets",
    groupBy(tasks.values(), (task) => `${task.ticket}`).size,
    tasks.size,
  );
  for (const task of tasks.values()) {
    const { id, state, attempts } = task;
    found.check(task.ticket <= pool.ticket, `${id} has a ticket that the pool has yet to give`);
    found.check(
      (task.endedAt !== undefined) === isFinal(task),
      `${id} is ${state}, with endedAt ${task.endedAt}`,
    );
    found.check(attempts.length <= (task.options.maxAttempts ?? 3), `${id} has too many attempts`);
    const open = attempts.flatMap((attempt, at) => (attempt.endedAt === undefined ? [at + 1] : []));
    found.same(
      `the list of open attempts of ${state} ${id}`,
      open,
      state === "running" ? [attempts.length] : [],
    );
  }
}

export function auditPages(stored: StoredPool, found: Findings) {
  const { pool } = stored;
  const pages = stored.scores("pages");
  const erased = stored.table<number>("erased");
  const byPage = groupBy(stored.tasks.values(), pageOf);
  for (const page of [...byPage.keys(), ...erased.keys()])
    found.check(pages.has(page), `page ${page} is not listed`);
  for (const page of pages.keys()) {
    const tasks = byPage.get(page) ?? [];
    const size = parseInt(page, 16) === pool.page ? pool.onPage : PAGE_SIZE;
    found.same(`the count of kept and erased tasks on ${page}`, tasks.length + (erased.get(page) ?? 0), size);
    const marks = new Set(stored.members(`page:${page}`));
    found.check(!marks.has("*") || stored.timers.has(`g${page}`), `the tags of ${page} will never be marked`);
    for (const { id, state, queue, attempts, label } of tasks) {
      const tags = stored.text(label).split("\t").slice(1, -1);
      const wanted = [
        state,
        `Q${queue}`,
        ...attempts.map(({ bot }) => `B${bot}`),
        ...(marks.has("*") ? [] : tags.map((tag) => `T${tag}`)),
      ];
      for (const mark of wanted) found.check(marks.has(mark), `the page of ${id} lacks the mark ${mark}`);
    }
  }
  // Pages that are wholly erased leave no trace, so only their size is known.
  const vanished = sum(Object.values(pool.tasks)) - stored.tasks.size - sum([...erased.values()]);
  found.check(
    vanished >= 0 && vanished % PAGE_SIZE === 0,
    `the counts by state differ by ${vanished} from the tasks that are kept or were erased`,
  );
}

export function auditTexts(stored: StoredPool, found: Findings) {
  const referred = [...stored.tasks.values()]
    .flatMap(({ label, needs, payload, result, options: { dependsOn, prefer, fallbacks = [] } }) => [
      ...[label, needs, payload, result, dependsOn, prefer?.wishes],
      ...fallbacks.flatMap((fallback) => [fallback.needs, fallback.payload]),
    ])
    .map(pointerIn)
    .filter((pointer) => pointer !== undefined);
  const lengths = mapOf(stored.texts, ([field, text]) => [field, Buffer.byteLength(text)]);
  found.sameEntries("the length of texts", lengths, new Map(referred));
}

export function auditOutput(stored: StoredPool, found: Findings) {
  const expendable = stored.scores("expendable");
  let total = 0;
  for (const task of stored.tasks.values()) {
    task.attempts.forEach(({ notes }, at) => {
      const counted = notes.output?.stored ?? 0;
      if (counted === 0) return;
      total += counted;
      const name = `output:${task.id}:${at + 1}`;
      const length = stored.length(name);
      found.check(length > 0 && length <= counted, `${name} has ${length} bytes, counted as ${counted}`);
      found.same(`whether ${name} is expendable`, expendable.has(task.id), isFinal(task));
    });
  }
  for (const id of expendable.keys()) found.check(stored.tasks.has(id), `expendable has a stray ${id}`);
  found.same("the count of output bytes", stored.pool.outputBytes, total);
}

export function auditIdempotency(stored: StoredPool, found: Findings) {
  const requests = stored.table<Remembered>("idempotency");
  const uses = [...stored.tasks.values()].flatMap(({ id, options, notes }) => [
    { id, key: options.idempotencyKey },
    { id, key: notes.batchKey },
  ]);
  const byKey = groupBy(uses, (use) => use.key);
  found.sameEntries(
    "kept tasks of idempotency keys",
    mapOf(requests, ([key, request]) => [key, request.kept]),
    mapOf(byKey, ([key, tasks]) => [key, tasks.length]),
  );
  for (const [key, tasks] of byKey) {
    const ids = new Set(requests.get(key)?.ids);
    for (const { id } of tasks) found.check(ids.has(id), `the idempotency key ${key} does not lead to ${id}`);
  }
}

export function auditReuse(stored: StoredPool, found: Findings) {
  const successes = groupBy(stored.tasks.values(), (task) =>
    task.state === "succeeded" ? task.options.reuse : undefined,
  );
  for (const [digest, tasks] of successes) {
    const latestFirst = mapOf(tasks, (task) => [task.id, -task.endedAt!]);
    found.sameEntries(`reusable:${digest}`, stored.scores(`reusable:${digest}`), latestFirst);
  }
}

export function auditOutbox(stored: StoredPool, found: Findings) {
  const notices = stored.table<Notice>("notices");
  const { pending, failing } = stored.pool.webhooks;
  found.sameMembers("the outbox", stored.scores("outbox").keys(), notices.keys());
  found.same("the count of pending webhooks", pending, notices.size);
  found.same(
    "the count of failing webhooks",
    failing,
    [...notices.values()].filter(({ tries }) => tries > 0).length,
  );
}
