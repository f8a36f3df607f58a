// The beginning and the end of a server's time as a pool's leader.
import { randomBytes, randomInt } from "node:crypto";
import { Pool } from "../../core/pool.ts";
import { giveWholeTerms, resume } from "../../core/restore.ts";
import { newTotals, type Totals } from "../../core/totals.ts";
import { DEFAULT_POOL_SETTINGS, type PoolSettings } from "../../protocol/index.ts";
import type { Command, Lead } from "../../store/link.ts";
import { migrateFormat2 } from "../../store/migrations/format-2/index.ts";
import { FORMAT } from "../../store/pool/keys.ts";
import { loadPool } from "../../store/pool/load.ts";
import { ignore, pause } from "../host.ts";
import { Leader, type Term } from "./leader.ts";

/** How long a leader that is stopping lets its requests run on. */
const FINISH_WITHIN_MS = 5000;
/** Page numbers are times. If they are this far ahead, the clock has been set back. */
const PAGES_AHEAD_MS = 1000;

type Seat = Omit<Term, "token" | "link">;

function poolOf(name: string, header: Record<string, string>, now: number): Pool {
  const settings = {
    ...DEFAULT_POOL_SETTINGS,
    ...(JSON.parse(header.settings ?? "{}") as Partial<PoolSettings>),
  };
  const totals = { ...newTotals(now), ...(JSON.parse(header.totals ?? "{}") as Partial<Totals>) };
  return new Pool(name, settings, totals, now);
}

async function migrate(leader: Leader, format: string): Promise<void> {
  const { pool, host } = leader;
  const startedAt = performance.now();
  host.log.info({ pool: pool.name, from: Number(format), to: FORMAT }, "migrating a pool");
  await migrateFormat2(leader);
  host.log.info({ pool: pool.name, ms: Math.round(performance.now() - startedAt) }, "migrated a pool");
}

async function load(leader: Leader, { migratingFrom }: Record<string, string>): Promise<void> {
  const { pool, reads, host, time } = leader;
  if (migratingFrom !== undefined) await migrate(leader, migratingFrom);
  const startedAt = performance.now();
  const tasks = await loadPool(pool, reads, (subject, error) => leader.setAside(subject, error));
  await leader.inSlices(resume(pool, tasks));
  if (pool.totals.deleting) return erasePool(leader);
  // Time no longer keeps new ids from those that a restored Redis has lost, so chance does.
  if (pool.totals.page > time.real + PAGES_AHEAD_MS) pool.totals.page += randomInt(2 ** 20);
  leader.upkeep.start();
  leader.step(() => {
    giveWholeTerms(pool);
    pool.changes.any = true;
  });
  const { blocked, queued, running } = pool.totals.tasks;
  const ms = Math.round(performance.now() - startedAt);
  host.log.info(
    { pool: pool.name, tasks: blocked + queued + running, bots: pool.fleet.bots.size, ms },
    "leading a pool",
  );
}

/**
 * Undefined if another server was quicker. Requests may be given to the leader at once, and wait for its load.
 * Every term has a fresh token, so a late commit from before it is refused.
 */
export async function takeLead(name: string, seat: Seat, seen: Lead): Promise<Leader | undefined> {
  const { host, keys } = seat;
  const { link } = host;
  const token = randomBytes(12).toString("base64url");
  const channel = keys.channel(token);
  const early: string[] = [];
  let leader: Leader | undefined;
  const listener = (message: string): unknown =>
    leader ? leader.sessions.receive(message) : early.push(message);
  try {
    await link.subscribe(channel, listener);
    const answer = await link.takeLead(keys, token, seen);
    if (!answer) return undefined;
    await link.confirm(keys);
    const onEnd = (ended: Leader): void => (link.unsubscribe(channel), seat.onEnd(ended));
    const pool = poolOf(name, answer.reply, host.clock?.nowMs ?? answer.now);
    const made = (leader = new Leader({ ...seat, token, link, onEnd }, pool, answer.now));
    made.sessions.restore(answer.reply);
    made.closeFor(() => load(made, answer.reply)).catch(ignore);
    early.forEach(listener);
    return made;
  } finally {
    if (!leader) link.unsubscribe(channel);
  }
}

const emptyReply = ([name, , ...fields]: Command): unknown =>
  name === "HMGET" ? fields.map(() => null) : [];

/** Answers for a pool that does not exist, as an empty one would. Nothing that it does is stored. */
export function emptyLeader(name: string, seat: Seat): Leader {
  const now = seat.host.clock?.nowMs ?? Date.now();
  const link: Term["link"] = {
    call: (_keys, _token, _commit, _writes, reads) => Promise.resolve({ now, reply: reads.map(emptyReply) }),
    confirm: () => Promise.resolve(),
  };
  const host = { ...seat.host, observer: undefined, staffedPools: () => seat.host.staffedPools() };
  const leader = new Leader({ ...seat, host, token: "", link, onEnd: ignore }, poolOf(name, {}, now), now);
  leader.waits.longestMs = 250;
  return leader;
}

/** Lets what is running finish, commits, and gives up the lead. `restingNote` may say why nobody need take it. */
export async function resign(leader: Leader, restingNote?: () => Promise<string | undefined>): Promise<void> {
  const { keys, sessions } = leader;
  leader.takeNoMoreRequests();
  for (const until = performance.now() + FINISH_WITHIN_MS; leader.active > 0 && performance.now() < until;)
    await pause(1);
  // Whoever sees that the lead is free may then count on having been sent every answer.
  await sessions.sendAnswers();
  const resting = await restingNote?.().catch(() => undefined);
  if (leader.isOpen) leader.step(({ queues }) => queues.saveSamples(1000));
  if (resting !== undefined) leader.writeHeader("resting", resting);
  await leader.finish(["HSET", keys.header, ...sessions.heardOfOwnRequests()], ["HDEL", keys.header, "lead"]);
}

/** Erases a pool that has no unfinished task. If its leader dies meanwhile, the next goes on with it. */
export async function erasePool(leader: Leader): Promise<void> {
  await leader.upkeep.retention.eraseWhile(() => true);
  await leader.finish(["UNLINK", ...leader.keys.single]);
}
