// The lines of a history file: settings, bots and tasks, each in the API's own words.
import { z } from "zod";
import { durationSecs, fields, label, listOf, text, wholeNumber } from "../protocol/fields.ts";
import {
  LIMITS,
  type PollInput,
  PollRequest,
  PoolPatch,
  type PoolPatchInput,
  type TaskInput,
  TaskRequest,
} from "../protocol/index.ts";

export const SettingsLine = fields({
  settings: PoolPatch,
  /** What the history does not show. They are repeated in each report. */
  notes: listOf(text, 100).default(() => []),
});

export const BotLine = fields({
  bot: PollRequest,
  count: wholeNumber(0, LIMITS.poolBots).optional(),
  /** When it joins the pool, and when it stops taking tasks. */
  fromSecs: durationSecs.default(0),
  untilSecs: durationSecs.optional(),
});

/** Read apart from the rest of its line, since many lines have the same. */
export const TaskPart = z.object({ task: TaskRequest.prefault({}) });

export const TaskLine = fields({
  atSecs: durationSecs,
  runSecs: durationSecs,
  task: z.unknown().optional(),
  /** Neighbouring lines with the same one are submitted in one request. */
  batch: label.optional(),
  recorded: fields({ startSecs: durationSecs, endSecs: durationSecs, bot: label }).optional(),
});

export interface Recorded {
  startSecs: number;
  endSecs: number;
  bot: string;
}

export type BotLineInput = { bot: PollInput; count?: number; fromSecs?: number; untilSecs?: number };
export type TaskLineInput = {
  atSecs: number;
  runSecs: number;
  task?: TaskInput;
  batch?: string;
  recorded?: Recorded;
};
export type Line = { settings: PoolPatchInput; notes?: string[] } | BotLineInput | TaskLineInput;
