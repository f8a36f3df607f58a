import type { MusterClient } from "../../client/client.ts";
import { hasCode } from "../../client/error.ts";
import { latestVersion } from "../../client/versions.ts";
import type { RetryInput, RetryReply } from "../../protocol/index.ts";
import { exitCodes } from "../process/exit-codes.ts";
import { openClient } from "../connecting/server-address.ts";
import { print, printJson, printNotice } from "../printing/terminal.ts";

const renewedBy = (replies: RetryReply[]): RetryReply["dependents"] =>
  replies.flatMap((reply) => [reply, ...reply.dependents]);

async function retryOne(
  client: MusterClient,
  id: string,
  request: RetryInput,
  earlier: RetryReply[],
): Promise<RetryReply> {
  const task = await client.getTask(id);
  const reply = await client.retryTask(id, request);
  if (task.retriedAs && !renewedBy(earlier).some(({ retryOf }) => retryOf === task.id)) {
    const latest = await latestVersion(client, task);
    const hint = latest.endedAt ? ` To run it once more, retry ${latest.id}.` : "";
    printNotice(`${task.id} was already retried as ${latest.id} (${latest.state}).${hint}`);
  }
  return reply;
}

/** A step that is refused for a failed dependency gets another turn, as that may be among the ids too. */
async function retryAll(
  client: MusterClient,
  ids: string[],
  request: RetryInput,
): Promise<{ replies: RetryReply[]; refusals: Map<string, string> }> {
  const replies: RetryReply[] = [];
  const refusals = new Map<string, string>();
  for (let left = ids; left.length > 0; left = refusals.size < left.length ? [...refusals.keys()] : []) {
    refusals.clear();
    for (const id of left) {
      try {
        replies.push(await retryOne(client, id, request, replies));
      } catch (error) {
        if (!hasCode(error, "not_found", "wrong_state", "invalid_request", "forbidden", "pool_full"))
          throw error;
        refusals.set(id, error.message);
      }
    }
  }
  return { replies, refusals };
}

function reportSkipped(replies: RetryReply[]): void {
  const renewed = new Set(renewedBy(replies).map(({ retryOf }) => retryOf));
  const skipped = new Map(replies.flatMap((reply) => reply.skipped).map(({ id, failed }) => [id, failed]));
  for (const [id, failed] of skipped)
    if (!renewed.has(id))
      printNotice(`Skipped ${id}, which also needs ${failed}: muster retry --dependents ${failed}`);
}

export async function retry(
  ids: string[],
  { json, ...request }: RetryInput & { json?: boolean },
): Promise<void> {
  const named = [...new Set(ids.map((id) => id.trim().toLowerCase()))];
  const { replies, refusals } = await retryAll(openClient(), named, request);
  reportSkipped(replies);
  for (const [id, message] of refusals) {
    const inFlags = message.replace(/\bwith (dependents|force)\b/, "with --$1");
    printNotice(message.includes(id) ? inFlags : `${id}: ${inFlags}`);
    process.exitCode = exitCodes.failure;
  }
  if (json) return printJson(replies);
  const renewed = new Map(renewedBy(replies).map(({ id, retryOf }) => [id, retryOf]));
  // Given only some of the ids, a `muster wait` down the pipe would report success.
  if (refusals.size > 0) for (const [id, old] of renewed) printNotice(`${old} is retried as ${id}.`);
  else print([...renewed.keys()].join("\n"));
}
