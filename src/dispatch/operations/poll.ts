// A poll reports, asks, and if it gets nothing waits until it is worth asking again.
import type { Claimed, Poll } from "../../engine/wire/writes.ts";
import type { JsonText, PollRequest } from "../../protocol/index.ts";
import type { Waiter } from "../parking/waiter.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toMs, toUnits } from "../units.ts";
import { deliveryJson } from "../views/task.ts";
import type { Caller } from "../waits.ts";
import { type Reports, sortReports, verdictsJson } from "./reports.ts";

const hasTasks = (claimed: Claimed): boolean => (claimed.deliveries?.length ?? 0) > 0;
const isUnfinished = (claimed: Claimed): boolean =>
  claimed.again === true || claimed.needsLanes === true || claimed.deliveries?.length === 0;

function sendPoll(pool: Pool, waiter: Waiter, reports: Reports | undefined): Promise<Claimed> {
  const { role, capacity, unhealthy, leave, maxTasks } = waiter.request;
  const input = (): Poll => {
    const poll = pool.claims.of(waiter, maxTasks) as Poll;
    poll.role = role;
    if (capacity !== undefined) poll.capacity = toUnits(capacity);
    if (unhealthy !== undefined) poll.unhealthy = unhealthy;
    if (leave) poll.leave = true;
    if (reports) Object.assign(poll, reports.here);
    return poll;
  };
  return pool.channel.write("poll", input, {
    urgent: true,
    weight: 1 + (reports?.count ?? 0),
    bytes: reports?.bytes,
  });
}

/** Returns the engine's first answer, and the verdicts on the poll's results as JSON. */
async function reportAndAsk(scheduler: Scheduler, pool: Pool, waiter: Waiter): Promise<[Claimed, JsonText]> {
  const { request } = waiter;
  const { finished } = request;
  if (finished.length === 0) return [await sendPoll(pool, waiter, undefined), ""];
  const reports = sortReports(scheduler, request);
  // A parked poll must not hold on to its results.
  request.finished = [];
  const elsewhere = reports.elsewhere && (await reports.elsewhere);
  const claimed = await sendPoll(pool, waiter, reports);
  return [claimed, verdictsJson(finished, reports, claimed.lost, elsewhere)];
}

/** Asks again for as long as the engine could not finish answering. */
async function finishAsking(
  pool: Pool,
  waiter: Waiter,
  first: Claimed,
  again: () => Promise<Claimed>,
): Promise<Claimed> {
  let claimed = first;
  while (isUnfinished(claimed)) {
    if (claimed.needsLanes) waiter.widenings++;
    await pool.follower.catchUp();
    claimed = await again();
  }
  waiter.widenings = 0;
  return claimed;
}

async function waitForTasks(pool: Pool, waiter: Waiter, first: Claimed, caller: Caller): Promise<Claimed> {
  const claim = (): Promise<Claimed> => pool.claim(waiter, waiter.request.maxTasks);
  let claimed = first;
  let expired = waiter.request.waitSecs === 0;
  const dismiss = (): void => pool.parking.dismiss(waiter);
  const timer = expired
    ? undefined
    : setTimeout(() => ((expired = true), dismiss()), Math.max(waiter.deadline - performance.now(), 0));
  const isSettled = (): boolean =>
    hasTasks(claimed) || claimed.gone === true || caller.gone || pool.waits.stopped;
  if (!expired) caller.onGone(dismiss);
  try {
    while (!expired && !isSettled()) {
      if (!pool.follower.isCurrent) await pool.follower.catchUp();
      const woken = expired || isSettled() ? undefined : await pool.parking.park(waiter, claimed);
      // At the end of its wait it asks once more, so that its reason for being idle is fresh.
      if (woken ?? !isSettled()) claimed = await finishAsking(pool, waiter, woken ?? (await claim()), claim);
    }
  } finally {
    clearTimeout(timer);
  }
  // A retry is kept from this bot until a server has found that no other could take it.
  if (!isSettled() && pool.arbiter.isBusy) {
    await pool.arbiter.settled();
    claimed = await finishAsking(pool, waiter, await claim(), claim);
  }
  return claimed;
}

/** Undoes what a poll did for a connection that has closed. If that fails, the leases lapse. */
function abandon(pool: Pool, { request }: Waiter, { deliveries = [], secret }: Claimed): void {
  const undoing: Promise<unknown>[] = deliveries.map(([task, , , , , extras]) =>
    pool.channel.write(
      "release",
      { task, secret: secret!, delivery: extras?.delivery ?? 1 },
      { urgent: true },
    ),
  );
  if (!pool.parking.hasPollOf(request.bot)) undoing.push(pool.channel.write("hangUp", { bot: request.bot }));
  void Promise.allSettled(undoing);
}

function observe({ observer }: Scheduler, pool: Pool, { wokenAt }: Waiter, { deliveries }: Claimed): void {
  if (!observer || !deliveries) return;
  if (wokenAt !== undefined) observer.dispatched(pool.name, (performance.now() - wokenAt) / 1000);
  for (const [, queuedMs] of deliveries) observer.started(pool.name, queuedMs / 1000);
}

export async function poll(scheduler: Scheduler, request: PollRequest, caller: Caller): Promise<JsonText> {
  const pool = scheduler.pool(request.pool);
  if (!pool.follower.poolExists) await scheduler.admit(pool);
  const since = performance.now();
  const waiter: Waiter = {
    request,
    kind: pool.mirror.matching.holdKindOf(request.dimensions, request.onlyFor),
    since,
    deadline: since + toMs(request.waitSecs),
    askedAt: -1,
    widenings: 0,
    wokenFor: undefined,
    wokenAt: undefined,
    seat: undefined,
  };
  try {
    const [first, finished] = await reportAndAsk(scheduler, pool, waiter);
    let claimed = first;
    if (isUnfinished(claimed))
      claimed = await finishAsking(pool, waiter, claimed, () => sendPoll(pool, waiter, undefined));
    if (!hasTasks(claimed) && request.maxTasks > 0)
      claimed = await waitForTasks(pool, waiter, claimed, caller);

    if (caller.gone) abandon(pool, waiter, claimed);
    else observe(scheduler, pool, waiter, claimed);
    const tasks =
      claimed.deliveries?.map((delivery) => deliveryJson(request, claimed.secret!, delivery)).join() ?? "";
    const idle = tasks === "" ? `"${claimed.idle ?? "no_work"}"` : "null";
    return `{"tasks":[${tasks}],"finished":[${finished}],"idle":${idle}}`;
  } finally {
    pool.mirror.matching.releaseKind(waiter.kind);
  }
}
