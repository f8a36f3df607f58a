import { constants } from "node:os";

export const exitCodes = {
  failure: 1,
  usage: 2,
  /** As timeout(1) has it. */
  timedOut: 124,
  /** `run` has no code of the command's to pass on. */
  noExitCode: 125,
} as const;

/** What a shell reports for a program that this signal ended. */
export const exitCodeOfSignal = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];
