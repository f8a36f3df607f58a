import type {
  AppendOutputQuery,
  AppendOutputReply,
  LeaseRef,
  ReadOutputQuery,
  Ref,
} from "../../protocol/index.ts";
import type { Pool } from "../pool.ts";
import type { Scheduler } from "../scheduler.ts";
import { toMs } from "../units.ts";
import type { Caller } from "../waits.ts";

export interface Output {
  bytes: Buffer;
  attempt: number;
  offset: number;
  nextOffset: number;
  complete: boolean;
}

export function appendOutput(
  scheduler: Scheduler,
  { pool, id, secret }: LeaseRef,
  { offset, skip }: AppendOutputQuery,
  bytes: Buffer,
): Promise<AppendOutputReply> {
  const input = { task: id, secret, offset, skip };
  return scheduler
    .pool(pool)
    .channel.write("appendOutput", input, { attachment: bytes, bytes: bytes.length });
}

/** All that is there from an offset on, with a line in place of what was dropped. */
async function readAvailable({ channel }: Pool, task: string, asked: ReadOutputQuery): Promise<Output> {
  let part = await channel.read("output", { task, attempt: asked.attempt, offset: asked.offset });
  const { attempt, size, from: offset } = part;
  const pieces: Buffer[] = [];
  for (;;) {
    const dropped = part.from - part.offset;
    if (dropped > 0) pieces.push(Buffer.from(`\n[muster: ${dropped} bytes of output dropped]\n`));
    if (part.bytes) pieces.push(part.bytes);
    const nextOffset = part.from + (part.bytes?.length ?? 0);
    const next =
      nextOffset < size ? await channel.read("output", { task, attempt, offset: nextOffset }) : undefined;
    if (next?.offset !== nextOffset) {
      const complete = part.closed && nextOffset === part.size;
      return { bytes: Buffer.concat(pieces), attempt, offset, nextOffset, complete };
    }
    part = next;
  }
}

export async function readOutput(
  scheduler: Scheduler,
  ref: Ref,
  asked: ReadOutputQuery,
  caller: Caller,
): Promise<Output> {
  const pool = scheduler.pool(ref.pool);
  if (asked.waitSecs === 0) return readAvailable(pool, ref.id, asked);
  return pool.waits.until<Output>(ref.id, toMs(asked.waitSecs), caller, async () => {
    await pool.channel.write("watch", { task: ref.id });
    const output = await readAvailable(pool, ref.id, asked);
    return [output, output.complete || output.bytes.length > 0 || output.offset < asked.offset];
  });
}
