import { HEAD_BYTES, outputKey, positionOf, RING_BYTES } from "../records/output.ts";
import { tasks } from "../records/task.ts";
import { attach } from "../storage/attachments.ts";
import { spendBytes } from "../storage/budget.ts";
import { find } from "../storage/table.ts";
import type { Reads } from "../wire/reads.ts";
import type { Refusal } from "../wire/writes.ts";

const MOST_BYTES = 1_048_576;

/** One unbroken stretch of an attempt's output. */
export function readOutput(input: Reads["output"][0]): Reads["output"][1] | Refusal {
  const task = find(tasks, input.task);
  if (task === undefined) return { refused: "no_task" };
  const number = input.attempt ?? Math.max(task.attempts.length, 1);
  const attempt = task.attempts[number - 1];
  const closed = task.endedAt !== undefined || attempt?.endedAt !== undefined;
  const output = attempt?.notes.output;
  if (output === undefined) return { attempt: number, offset: 0, from: 0, size: 0, closed };

  const { size, headEnd, tailFrom } = output;
  // A release starts the output over, so a reader may be past its end.
  const offset = input.offset > size ? 0 : input.offset;
  const from = offset < headEnd ? offset : Math.max(offset, tailFrom);
  const position = positionOf(from);
  const stretchEnd = from < headEnd && tailFrom > headEnd ? headEnd : size;
  const length = Math.min(stretchEnd - from, HEAD_BYTES + RING_BYTES - position, MOST_BYTES);
  if (length === 0) return { attempt: number, offset, from, size, closed };
  spendBytes(length);
  const bytes = redis.call("GETRANGE", outputKey(task.id, number), position, position + length - 1) as string;
  return { attempt: number, offset, from, size, closed, attachment: attach(bytes) };
}
