// Webhook notices wait here until a server has delivered them. One that is taken is only hidden for a
// while, so a server's crash delays it and no more.
import { keyPrefix, now } from "../storage/call.ts";
import { list } from "../storage/redis.ts";
import { defineTable, find, remove, save } from "../storage/table.ts";
import { scoresOf } from "../storage/writes.ts";
import type { Notice, Writes } from "../wire/writes.ts";
import { pool } from "./pool.ts";
import { lastAttempt, type Task } from "./task.ts";
import { readText } from "./texts.ts";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 600_000;
const GIVE_UP_MS = 3 * 86_400_000;

export const notices = defineTable<Notice>("notices");
export const outboxKey = `${keyPrefix}outbox`;

export function postNotice(task: Task): void {
  save(notices, task.id, {
    sequence: 0,
    at: now,
    task: task.id,
    state: task.state,
    reason: task.notes.reason,
    label: readText(task.label),
    attempt: task.attempts.length,
    bot: lastAttempt(task)?.bot,
    tries: 0,
  });
  scoresOf(outboxKey).set(task.id, now);
  pool.webhooks.pending++;
}

export function takeNotices({ most, holdMs }: Writes["takeNotices"][0]): Writes["takeNotices"][1] {
  const taken: Notice[] = [];
  for (const id of list("ZRANGEBYSCORE", outboxKey, "-inf", now, "LIMIT", 0, most)) {
    const notice = find(notices, id);
    if (notice !== undefined && scoresOf(outboxKey).get(id) === undefined) {
      scoresOf(outboxKey).set(id, now + holdMs);
      taken.push(notice);
    }
  }
  return { notices: taken };
}

function settle(notice: Notice, error: string | undefined): void {
  const { webhooks } = pool;
  if (notice.tries > 0) webhooks.failing--;
  webhooks.lastError = error ?? webhooks.lastError;
  if (error !== undefined && now < notice.at + GIVE_UP_MS) {
    scoresOf(outboxKey).set(
      notice.task,
      now + Math.min(FIRST_RETRY_MS * 2 ** notice.tries, LONGEST_RETRY_MS),
    );
    notice.tries++;
    webhooks.failing++;
    return save(notices, notice.task, notice);
  }
  if (error !== undefined) webhooks.dropped++;
  webhooks.pending--;
  scoresOf(outboxKey).set(notice.task, false);
  remove(notices, notice.task);
}

export function settleNotices({ settled }: Writes["settleNotices"][0]): object {
  for (const { task, error } of settled) {
    const notice = find(notices, task);
    if (notice !== undefined) settle(notice, error);
  }
  return {};
}
