// Output is written through the leader, and read straight from Redis.
import { taskOrRefuse } from "../../core/refusals.ts";
import * as core from "../../core/tasks/output.ts";
import type { Output as Kept } from "../../core/tasks/task.ts";
import { toMs } from "../../core/units.ts";
import type {
  AppendOutputQuery,
  AppendOutputReply,
  LeaseRef,
  ReadOutputQuery,
  Ref,
} from "../../protocol/index.ts";
import { unavailable } from "../../store/link.ts";
import type { Leader } from "../leading/leader.ts";
import { type Caller, defineOperation } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";

/** Bytes become base64 only if they are relayed. */
type Bytes = string | { raw: Buffer; toJSON(): string };

const appending = defineOperation(
  "appendOutput",
  async (
    leader,
    { bytes, ...rest }: Omit<core.Upload, "bytes"> & { bytes: Bytes },
  ): Promise<AppendOutputReply> => {
    const upload = { ...rest, bytes: typeof bytes === "string" ? Buffer.from(bytes, "base64") : bytes.raw };
    await leader.host.memory.readingFor(leader.keys).freshen();
    const growth = core.growthBy(leader.pool, upload);
    const room = growth === 0 ? 0 : await leader.upkeep.retention.roomForOutput(growth);
    return {
      offset: await leader.lookups.withTask(upload.id, () =>
        leader.step((pool) => core.appendOutput(pool, upload, room)),
      ),
    };
  },
  { isRepeatable: ({ offset }) => offset !== undefined },
);

export function appendOutput(
  scheduler: Scheduler,
  { pool, id, secret }: LeaseRef,
  { offset, skip }: AppendOutputQuery,
  raw: Buffer,
): Promise<AppendOutputReply> {
  const bytes = { raw, toJSON: () => raw.toString("base64") };
  return scheduler.run(pool, appending, { id, secret, offset, skip, bytes }, { bytes: raw.length });
}

export interface Output {
  bytes: Buffer;
  attempt: number;
  offset: number;
  nextOffset: number;
  complete: boolean;
}

interface Place {
  id: string;
  attempt: number | undefined;
  offset: number;
}

/** What there is of an attempt's output. A reader's offsets count from `base`, which a release raises. */
interface Extent extends Kept {
  attempt: number;
  base: number;
  isClosed: boolean;
}

function extentOf({ pool }: Leader, { id, attempt: asked }: Place): Extent {
  const { attempts, endedAt, notes } = taskOrRefuse(pool, id);
  const number = asked ?? Math.max(attempts.length, 1);
  const attempt = attempts[number - 1];
  const isClosed = endedAt !== undefined || attempt?.endedAt !== undefined;
  return {
    ...(attempt?.notes.output ?? core.NO_OUTPUT),
    attempt: number,
    base: notes.outputFrom?.[number] ?? 0,
    isClosed,
  };
}

const locating = defineOperation("locateOutput", async (leader, place: Place, request): Promise<Extent> => {
  const hasNews = (): boolean => {
    if (!leader.pool.pages.find(place.id)) return true;
    const { base, size, isClosed } = extentOf(leader, place);
    return isClosed || (place.offset === 0 ? size > 0 : place.offset !== base + size);
  };
  await leader.waits.follow(request, place.id, hasNews);
  return leader.lookups.withTask(place.id, () => extentOf(leader, place));
});

const RESTART_NOTICE = "\n[muster: the task was given back, and its output starts again]\n";
const droppedNotice = (count: number): string => `\n[muster: ${count} bytes of output dropped]\n`;

/** The stretches that are kept between an offset and an end: the head, and the tail. */
const stretchesOf = ({ headEnd, tailFrom }: Kept, from: number, end: number): [number, number][] => [
  [Math.min(from, headEnd), Math.min(headEnd, end)],
  [Math.min(Math.max(from, headEnd, tailFrom), end), end],
];

async function readStretch(
  scheduler: Scheduler,
  { pool, id }: Ref,
  attempt: number,
  [start, end]: [number, number],
): Promise<Buffer> {
  const key = scheduler.gateway(pool).keys.output(id, attempt);
  const pieces = core
    .piecesOf(start, end)
    .map(({ position, length }) => scheduler.link.readBytes(key, position, length));
  return Buffer.concat(await Promise.all(pieces).catch(unavailable));
}

/** All that is there from an offset on, with a line in place of what was dropped. */
export async function readOutput(
  scheduler: Scheduler,
  task: Ref,
  asked: ReadOutputQuery,
  caller: Caller,
): Promise<Output> {
  const place = { id: task.id, attempt: asked.attempt, offset: asked.offset };
  const extent = await scheduler.run(task.pool, locating, place, { caller, waitMs: toMs(asked.waitSecs) });
  const { attempt, base, size, isClosed } = extent;
  // An offset past the end is from the attempt before, or from before a restore.
  const from = asked.offset < base || asked.offset > base + size ? 0 : asked.offset - base;
  const wanted = stretchesOf(extent, from, size);
  const read = await Promise.all(wanted.map((stretch) => readStretch(scheduler, task, attempt, stretch)));
  // The bytes were read outside the fence, so some may have been overwritten or dropped meanwhile.
  const later = from < size ? await scheduler.run(task.pool, locating, { ...place, attempt }) : extent;
  if (later.base !== base || later.size < size)
    return readOutput(scheduler, task, { ...asked, waitSecs: 0 }, caller);

  const isRestart = asked.offset > 0 && asked.offset < base;
  const pieces: Buffer[] = isRestart ? [Buffer.from(RESTART_NOTICE)] : [];
  const [head, tail] = stretchesOf(later, from, size) as [[number, number], [number, number]];
  const hasHead = head[0] < head[1];
  const dropped = tail[0] - (hasHead ? head[1] : from);
  if (hasHead) pieces.push(read[0]!);
  if (dropped > 0) pieces.push(Buffer.from(droppedNotice(dropped)));
  if (tail[0] < tail[1]) pieces.push(read[1]!.subarray(tail[0] - wanted[1]![0]));
  // A reader that has seen nothing yet stays at 0, and so is never told of a restart.
  const shift = size === 0 && asked.offset === 0 ? 0 : base;
  return {
    bytes: Buffer.concat(pieces),
    attempt,
    offset: shift + (hasHead ? from : tail[0]),
    nextOffset: shift + size,
    complete: isClosed,
  };
}
