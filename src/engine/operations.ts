// The engine's table of contents.
import { snapshot } from "./reads/changes.ts";
import { readEvents } from "./reads/events.ts";
import { readOutput } from "./reads/output.ts";
import { botDetails, minutes, placements, totals } from "./reads/pool.ts";
import { position } from "./reads/position.ts";
import { laneSizes, queueCounts } from "./reads/queues.ts";
import { keyBlockage, situation } from "./reads/situation.ts";
import { canceledDependents, listTasks, readStates, readTask } from "./reads/tasks.ts";
import { recordDryRun } from "./records/history.ts";
import { settleNotices, takeNotices } from "./records/outbox.ts";
import { appendOutput } from "./transitions/append-output.ts";
import { drainBot, hangUp, resumeBot } from "./transitions/bot-status.ts";
import { cancel, cancelMatching } from "./transitions/cancel.ts";
import { configure } from "./transitions/configure.ts";
import { deletePool } from "./transitions/delete-pool.ts";
import { erase } from "./transitions/erase.ts";
import { finish } from "./transitions/finish.ts";
import { heartbeat, release } from "./transitions/lease.ts";
import { judge, stopAvoiding } from "./transitions/move-on.ts";
import { move } from "./transitions/move.ts";
import { claim, poll } from "./transitions/poll.ts";
import { removeBot } from "./transitions/remove-bot.ts";
import { submit } from "./transitions/submit.ts";
import { watch } from "./transitions/watch.ts";
import { tick } from "./upkeep/tick.ts";
import type { Reads } from "./wire/reads.ts";
import type { Refusal, Writes } from "./wire/writes.ts";

type Handlers<Operations extends { [Name in keyof Operations]: [unknown, unknown] }> = {
  [Name in keyof Operations]: (
    input: Operations[Name][0],
    attachment?: string,
  ) => Operations[Name][1] | Refusal;
};

export const writeHandlers: Handlers<Writes> = {
  submit,
  poll,
  claim,
  heartbeat,
  finish,
  release,
  appendOutput,
  move,
  cancel,
  cancelMatching,
  erase,
  watch,
  judge,
  stopAvoiding,
  drainBot,
  resumeBot,
  removeBot,
  hangUp,
  recordDryRun,
  configure,
  deletePool,
  takeNotices,
  settleNotices,
  tick,
};

export const readHandlers: Handlers<Reads> = {
  task: readTask,
  states: readStates,
  tasks: listTasks,
  canceledDependents,
  situation,
  keyBlockage,
  position,
  output: readOutput,
  bots: botDetails,
  totals,
  queues: queueCounts,
  laneSizes,
  placements,
  minutes,
  events: readEvents,
  snapshot,
};
