import { z } from "zod";
import { readBotDimensions, readDimensionKey } from "./dimensions.ts";
import { WaitReason } from "./explain.ts";
import { botName, count, oneOf, pageOf, reading, storedDimensions, text, withPool } from "./fields.ts";
import { Invalid } from "./invalid.ts";
import { asFlag, pageParams, param, poolParam, query, readPairs, repeated } from "./query.ts";
import { storedResources } from "./resources.ts";
import { taskId } from "./task.ts";

export const Queue = z
  .object({
    id: z.string(),
    dimensions: storedDimensions,
    queued: count,
    running: count,
    oldestSecs: z.number().nullable().describe("The longest present wait."),
    matchingBots: count,
    stranded: z.boolean().describe("Some of its tasks wait, and no live bot could run them."),
    strandedTasks: count.describe("How many those are."),
    firstStranded: taskId.nullable().describe("The first of those, whose explanation says why."),
    heldBy: z
      .object({ group: z.string(), tasks: count })
      .nullable()
      .describe("With the reason `group_limit`: that group, and how many of these tasks it holds back."),
    firstTask: taskId.nullable().describe("The task that `reason` is about."),
    reason: WaitReason.nullable().describe(
      "Why its first task waits: the first that is not stranded, if any.",
    ),
  })
  .meta({ id: "Queue" });
export type Queue = z.output<typeof Queue>;

export const QueueDetail = Queue.extend({
  samples: z
    .array(z.object({ task: taskId, queuedSecs: z.number(), lengthAtEnqueue: count }))
    .describe("The waits of the last 50 tasks to start."),
});
export type QueueDetail = z.output<typeof QueueDetail>;

export const QueuePage = pageOf(Queue);
export type QueuePage = z.output<typeof QueuePage>;

export const ListQueuesQuery = query({
  pool: poolParam,
  stranded: param(z.boolean().optional(), asFlag).describe(
    "Only queues that are stranded, or only those that are not.",
  ),
  search: param(text.optional()).describe(
    "Only queues that have each of these words somewhere in their needs.",
  ),
  sort: param(oneOf(["id", "depth"]).optional()).describe(
    "By id, or the stranded first and then those with the most queued tasks.",
  ),
  ...pageParams,
}).transform(reading(withPool));
export type ListQueuesQuery = z.output<typeof ListQueuesQuery>;
export type ListQueuesInput = z.input<typeof ListQueuesQuery>;

export const BacklogQuery = query({
  pool: poolParam,
  dimension: repeated((pairs) => readBotDimensions(readPairs(pairs))).describe(
    "`key:value` that such a bot has. Repeat it for each.",
  ),
  onlyFor: repeated((keys) => keys.flatMap((list) => list.split(",")).map(readDimensionKey)).describe(
    "Such a bot's `onlyFor` keys.",
  ),
  bot: param(botName.optional()).describe("Take both from this known bot instead."),
}).transform(
  reading(({ dimension, ...rest }) => {
    if (rest.bot !== undefined && (dimension ?? rest.onlyFor))
      throw new Invalid("already says what the bot has: leave out dimension and onlyFor, or bot", ["bot"]);
    return withPool({ ...rest, dimensions: dimension });
  }),
);
export type BacklogQuery = z.output<typeof BacklogQuery>;
export type BacklogInput = z.input<typeof BacklogQuery>;

export const Backlog = z.object({
  queued: count,
  running: count,
  demand: z
    .number()
    .describe(
      "The cost that runs, plus the queued cost that more such bots could start. For a named `bot`, it is raised to the capacity of as many bots as the scarcest resource takes.",
    ),
  resources: storedResources.optional().describe("The demand for each resource, if the tasks take any."),
});
export type Backlog = z.output<typeof Backlog>;
