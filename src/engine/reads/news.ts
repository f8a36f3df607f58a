// Every answer ends with what its server has yet to hear.
import { CHANGE, changesOfThisCall, unseenCount, unseenPage } from "../records/changes.ts";
import { existed, isPoolActive, pool } from "../records/pool.ts";
import { needTickAt, schedule, timersKey } from "../records/timers.ts";
import { call } from "../storage/call.ts";
import { list } from "../storage/redis.ts";
import { writes } from "../storage/writes.ts";
import { unjudged } from "../transitions/enqueue.ts";
import type { News } from "../wire/call.ts";
import { describeChanges } from "./changes.ts";

function someUnjudged(): News["unjudged"] {
  const pairs = list("HRANDFIELD", unjudged.key, 1000, "WITHVALUES");
  const found: [string, string][] = [];
  for (const at of $range(1, pairs.length, 2)) found.push([pairs[at - 1]!, pairs[at]!]);
  return found;
}

export function gatherNews(): News {
  if (schedule.ticked) {
    const [, next] = list("ZRANGE", timersKey, 0, 0, "WITHSCORES");
    if (next !== undefined) needTickAt(tonumber(next)!);
  }
  const news: News = {
    createdAt: existed || writes.pending ? pool.createdAt : undefined,
    version: pool.version,
    lastEvent: pool.lastEvent,
    active: isPoolActive(),
    dueAt: schedule.dueAt,
    lateMs: schedule.lateMs,
    noticesPending: pool.webhooks.pending > 0,
  };
  const unseen = unseenCount();
  if (unseen === undefined) {
    news.reset = true;
    news.changes = describeChanges([CHANGE.settings]);
  } else if (unseen > unseenPage().length) {
    news.behind = true;
    news.version = call.known.version + unseenPage().length;
    news.changes = describeChanges(unseenPage());
  } else {
    if (pool.version > call.known.version)
      news.changes = describeChanges(unseenPage().concat(changesOfThisCall()));
    if (pool.unjudged > 0) news.unjudged = someUnjudged();
  }
  return news;
}
