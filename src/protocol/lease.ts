import { z } from "zod";
import { count, fields, oneOf, waitSecs } from "./fields.ts";
import { fileReportFields } from "./files.ts";
import { Invalid } from "./invalid.ts";
import { type JsonText, readOpaque } from "./json.ts";
import { asFlag, asNumber, param, query } from "./query.ts";
import { byteOffset } from "./task-actions.ts";
import { TaskStatus } from "./task.ts";

export const OUTCOMES = ["succeeded", "failed", "bot_error"] as const;
export type Outcome = (typeof OUTCOMES)[number];

export const reportFields = {
  outcome: oneOf(OUTCOMES).describe("`failed` blames the work, `bot_error` the machine."),
  result: z
    .unknown()
    .optional()
    .describe("Any JSON. One past the limits is dropped; the outcome still counts."),
  ...fileReportFields,
};

export interface FinishRequest {
  outcome: Outcome;
  result?: JsonText;
  /** Why the result was not kept. */
  resultDropped?: string;
  files?: string;
}

export function readReport({
  outcome,
  result,
  files,
}: {
  outcome: Outcome;
  result?: unknown;
  files?: string;
}): FinishRequest {
  try {
    return { outcome, files, result: result === undefined ? undefined : readOpaque(result) };
  } catch (error) {
    if (!(error instanceof Invalid)) throw error;
    return { outcome, files, resultDropped: `The result was dropped because it ${error.message}.` };
  }
}

export const FinishRequest = fields(reportFields)
  .transform(readReport)
  .meta({ examples: [{ outcome: "succeeded", result: { exitCode: 0 } }] });
export type FinishInput = z.input<typeof FinishRequest>;

export const droppedWarning = z.string().optional().describe("Present when the result was dropped.");
export const FinishReply = TaskStatus.extend({ warning: droppedWarning });
export type FinishReply = z.output<typeof FinishReply>;

export const HeartbeatRequest = fields({
  waitSecs: waitSecs
    .default(0)
    .describe("Hold the reply until a stop is asked: this long, or half the lease if that is less."),
});
export type HeartbeatRequest = z.output<typeof HeartbeatRequest>;
export type HeartbeatInput = z.input<typeof HeartbeatRequest>;

export const HeartbeatReply = z.object({
  stop: z
    .enum(["canceled", "timeout", "preempted"])
    .nullable()
    .describe("When set, stop the work and finish the lease."),
});
export type HeartbeatReply = z.output<typeof HeartbeatReply>;

export const AppendOutputQuery = query({
  offset: param(byteOffset.optional(), asNumber).describe(
    "Where these bytes start, which makes a repeat harmless. The end when left out.",
  ),
  skip: param(z.boolean().default(false), asFlag).describe(
    "The bot has dropped the bytes before `offset` that it never sent.",
  ),
});
export type AppendOutputQuery = z.output<typeof AppendOutputQuery>;
export type AppendOutputInput = z.input<typeof AppendOutputQuery>;

export const AppendOutputReply = z.object({ offset: count.describe("Where the next upload starts.") });
export type AppendOutputReply = z.output<typeof AppendOutputReply>;
