// A poll on the leader: it reports, asks, and if it gets nothing waits until it is given something.
import { claim, idleReason, type Poll } from "../../core/fleet/claim.ts";
import { forgetOfflineBots } from "../../core/fleet/liveness.ts";
import {
  askForTasks,
  type PollInput,
  stillGranted,
  takeReports,
  undoPoll,
} from "../../core/fleet/polling.ts";
import { checkSession } from "../../core/fleet/registration.ts";
import { runChores } from "../../core/settle.ts";
import { bytesOfBot } from "../../core/sizes.ts";
import type { Task } from "../../core/tasks/task.ts";
import { payloadSlot, secretsSlots, type Texts, textOf } from "../../core/tasks/texts.ts";
import { deliveryJson } from "../../core/tasks/view.ts";
import { type IdleReason, type JsonText, LIMITS, Problem } from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { defineOperation, type Request } from "../request.ts";
import { checkMemory } from "./submit.ts";

/** So that a full Redis can still be drained, a pool's first bots are taken whatever it holds. */
const BOT_BYTES_ALWAYS_TAKEN = 256 * 1024;

/** `lost` is what has come of its reports, once they have been taken. */
export type PollOperationInput = PollInput & { lost?: number[] };

export interface PollOutput {
  /** The members of a JSON list. */
  tasks: JsonText;
  idle: IdleReason | null;
  lost: number[];
}

const NO_TEXTS: Texts = new Map();

const growsFleet = ({ pool }: Leader, input: PollInput): boolean =>
  !input.leave && pool.fleet.bots.get(input.bot)?.profile.text !== input.profile;

function checkRoomForBot(leader: Leader, { bot: name, profile: text }: PollInput): void {
  const { pool } = leader;
  const known = pool.fleet.bots.get(name);
  const isOneTooMany = (): boolean => !known && pool.fleet.bots.size >= LIMITS.poolBots;
  if (isOneTooMany()) forgetOfflineBots(pool, () => pool.fleet.bots.size > LIMITS.poolBots * 0.99);
  if (isOneTooMany())
    throw new Problem(
      "pool_full",
      `The pool "${pool.name}" has ${LIMITS.poolBots.toLocaleString("en")} bots, which is the limit: remove some, or use another pool.`,
    );
  // A bot whose dimensions change a little, as they may with each task, is not locked out of reporting.
  const growth = bytesOfBot({ name, profile: { text } }) - (known ? bytesOfBot(known) + 200 : 0);
  if (growth > 0 && pool.totals.bytes.bots + growth > BOT_BYTES_ALWAYS_TAKEN) checkMemory(leader, growth);
}

function deliveries({ pool }: Leader, poll: Poll, texts: Texts): JsonText {
  let json = "";
  for (const task of stillGranted(poll)) {
    const payload = textOf(task, payloadSlot(task), texts);
    const [secrets] = secretsSlots(task).map((slot) => textOf(task, slot, texts));
    if (payload !== undefined) json += (json && ",") + deliveryJson(pool, task, payload, secrets);
  }
  return json;
}

const needsReads = (task: Task): boolean =>
  (task.options.dependsOn ?? task.options.secrets) !== undefined || typeof payloadSlot(task)[1] === "number";

function readDeliveries(leader: Leader, poll: Poll): Promise<JsonText> {
  const { lookups } = leader;
  return lookups.holding(async () => {
    const dependencies = poll.granted.flatMap(({ options }) => options.dependsOn ?? []);
    const [texts] = await Promise.all([
      lookups.texts(poll.granted, (task) => [payloadSlot(task), ...secretsSlots(task)]),
      lookups.tasks(dependencies),
    ]);
    return deliveries(leader, poll, texts);
  });
}

/** Returns when it was given tasks, if it was. */
async function park(
  leader: Leader,
  poll: Poll,
  input: PollInput,
  request: Request,
  patch: object,
): Promise<number | undefined> {
  const { parking, fleet } = leader.pool;
  let wokenAt: number | undefined;
  try {
    const begin = (wake: () => void): void =>
      leader.step(() => parking.park(poll, () => ((wokenAt = performance.now()), wake())));
    await leader.waits.for(request, request.waitMs, begin, patch);
  } finally {
    if (poll.wake && !leader.lost) leader.step(() => parking.unpark(poll));
  }
  if (poll.granted.length > 0) return wokenAt;
  leader.step((pool) => {
    checkSession(pool, input);
    // It asks once more, so that its reason for being idle is fresh.
    if (!request.gone && fleet.bots.get(input.bot) === poll.bot) claim(pool, poll);
  });
  return undefined;
}

async function runPoll(leader: Leader, input: PollOperationInput, request: Request): Promise<PollOutput> {
  const { lookups, pool } = leader;
  const isNew = growsFleet(leader, input);
  if (isNew) await leader.host.memory.readingFor(leader.keys).freshen();
  let lost = input.lost;
  const ask = (): ReturnType<typeof askForTasks> =>
    leader.step(() => {
      checkSession(pool, input);
      if (isNew) checkRoomForBot(leader, input);
      if (!lost) {
        lost = takeReports(pool, input.reports);
        runChores(pool);
        // Whether a task that they have freed is to run at all may hang on a read.
        if (pool.chores.afterReading.length > 0 && input.reports.length > 0) return "again";
      }
      return askForTasks(pool, input, request.isRepeat);
    });

  const hasEnded = input.reports.some(({ id }) => lookups.needsRead(id));
  let poll = hasEnded
    ? await lookups.holding(() => lookups.tasks(input.reports.map(({ id }) => id)).then(ask))
    : ask();
  for (; poll === "again"; poll = ask())
    await (pool.chores.afterReading.length > 0 ? leader.upkeep.catchUp() : leader.commits.next());
  if (poll === "left") return { tasks: "", idle: "no_work", lost: lost! };

  const asked = poll;
  request.undo = () =>
    void (asked.granted.length > 0 && !leader.lost && leader.step(() => undoPoll(pool, asked)));
  let wokenAt: number | undefined;
  // Once they are stored, a parked poll holds on to none of its results.
  if (poll.granted.length === 0 && input.maxTasks > 0 && request.waitMs > 0)
    wokenAt = await park(leader, poll, input, request, { reports: [], lost });
  const tasks = poll.granted.some(needsReads)
    ? await readDeliveries(leader, poll)
    : deliveries(leader, poll, NO_TEXTS);
  if (tasks === "") {
    if (poll.granted.length === 0) request.undo = undefined;
    return { tasks, idle: idleReason(pool, poll), lost: lost! };
  }
  if (wokenAt !== undefined) {
    await leader.commits.safe(0);
    leader.host.observer?.dispatched(pool.name, (performance.now() - wokenAt) / 1000);
  }
  return { tasks, idle: null, lost: lost! };
}

export const polling = defineOperation("poll", runPoll, { makesPool: ({ leave }) => !leave });
