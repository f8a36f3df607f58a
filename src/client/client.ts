import type * as Api from "../protocol/index.ts";
import { joinPair } from "../protocol/pairs.ts";
import { type Call, type CallOptions, type ClientOptions, Connection, segment } from "./connection.ts";
import { type EventOptions, streamEvents } from "./events.ts";
import { FileClient } from "./file-client.ts";
import {
  type FollowOptions,
  followOutput,
  isFinal,
  type OutputChunk,
  readOutputChunk,
} from "./output-follow.ts";
import { randomId } from "./random-id.ts";
import { readText } from "./transport.ts";
import { latestVersion } from "./versions.ts";

type InPool = { pool?: string };
/** A map of tags, in place of the wire's repeated `tag=key:value`. */
type WithTags<Query> = Omit<Query, "tag"> & { tags?: Api.Tags };

function tagsAsPairs({ tags = {}, ...query }: { tags?: Api.Tags }): object {
  return { ...query, tag: Object.entries(tags).map(([key, value]) => joinPair(key, value)) };
}

const taskPath = (id: string, action = ""): string => `/v1/tasks/${segment(id)}${action}`;
const leasePath = (lease: string, action: string): string => `/v1/leases/${segment(lease)}${action}`;
const botPath = (bot: string, action = ""): string => `/v1/bots/${segment(bot)}${action}`;
const poolPath = (pool: string): string => `/v1/pools/${segment(pool)}`;

/** A method for each route. It runs in Node and in browsers. */
export class MusterClient extends FileClient {
  readonly #connection: Connection;

  constructor(options: ClientOptions) {
    const connection = new Connection(options);
    super(connection);
    this.#connection = connection;
  }

  get url(): string {
    return this.#connection.url;
  }

  // Tasks

  submit(task: Api.TaskInput, options?: CallOptions): Promise<Api.SubmitReply> {
    return this.#post("/v1/tasks", { ...task, idempotencyKey: task.idempotencyKey ?? randomId() }, options);
  }

  submitBatch(
    tasks: Api.TaskInput[],
    options: CallOptions & { idempotencyKey?: string } = {},
  ): Promise<Api.BatchReply> {
    const hasOwnKeys = tasks.every((task) => task?.idempotencyKey);
    const key = options.idempotencyKey ?? (hasOwnKeys ? undefined : randomId());
    return this.#post(
      "/v1/tasks/batch",
      { tasks },
      { ...options, headers: key ? { "idempotency-key": key } : {} },
    );
  }

  getTask(id: string, query: { waitSecs?: number } = {}, options?: CallOptions): Promise<Api.Task> {
    return this.#get(taskPath(id), query, { ...options, waitSecs: query.waitSecs });
  }

  /** Resolves with the task once it is final, however it ended. */
  async waitForTask(id: string, options?: CallOptions): Promise<Api.Task> {
    for (;;) {
      const task = await this.getTask(id, { waitSecs: 25 }, options);
      if (isFinal(task.state)) return task;
    }
  }

  /** The same for a step of a pipeline: if the task has been retried, resolves with its latest version. */
  async waitForStep(id: string, options?: CallOptions): Promise<Api.Task> {
    for (let waitSecs = 0; ; waitSecs = 25) {
      const task = await latestVersion(this, await this.getTask(id, { waitSecs }, options), options);
      if (isFinal(task.state)) return task;
      id = task.id;
    }
  }

  listTasks(query: WithTags<Api.ListTasksInput> = {}, options?: CallOptions): Promise<Api.TaskPage> {
    return this.#get("/v1/tasks", tagsAsPairs(query), options);
  }

  moveTask(id: string, json: Api.MoveInput, options?: CallOptions): Promise<Api.Task> {
    return this.#connection.json({ ...options, method: "PATCH", path: taskPath(id), json });
  }

  cancelTask(id: string, request: Api.CancelInput = {}, options?: CallOptions): Promise<Api.Task> {
    return this.#post(taskPath(id, "/cancel"), request, options);
  }

  cancelTasks(request: Api.CancelTasksInput, options?: CallOptions): Promise<Api.CancelTasksReply> {
    return this.#post("/v1/tasks/cancel", request, options);
  }

  deleteTask(id: string, options?: CallOptions): Promise<void> {
    return this.#delete(taskPath(id), options);
  }

  retryTask(id: string, request: Api.RetryInput = {}, options?: CallOptions): Promise<Api.RetryReply> {
    return this.#post(taskPath(id, "/retry"), request, options);
  }

  explainTask(id: string, options?: CallOptions): Promise<Api.Explanation> {
    return this.#get(taskPath(id, "/explain"), {}, options);
  }

  dryRun(task: Api.TaskInput, options?: CallOptions): Promise<Api.DryRun> {
    return this.#post("/v1/tasks/dry-run", task, options);
  }

  getPipeline(id: string, options?: CallOptions): Promise<Api.Pipeline> {
    return this.#get(taskPath(id, "/pipeline"), {}, options);
  }

  // Previews

  previewCancelTask(id: string, options?: CallOptions): Promise<Api.CancelPreview> {
    return this.#get(taskPath(id, "/cancel-preview"), {}, options);
  }

  previewCancelTasks(
    query: WithTags<Api.CancelPreviewInput>,
    options?: CallOptions,
  ): Promise<Api.CancelPreview> {
    return this.#get("/v1/tasks/cancel-preview", tagsAsPairs(query), options);
  }

  previewRetry(
    id: string,
    query: { dependents?: boolean } = {},
    options?: CallOptions,
  ): Promise<Api.RetryPreview> {
    return this.#get(taskPath(id, "/retry-preview"), query, options);
  }

  previewRemoveBot(bot: string, query: InPool = {}, options?: CallOptions): Promise<Api.RemovalPreview> {
    return this.#get(botPath(bot, "/remove-preview"), query, options);
  }

  // Following

  readOutput(id: string, query: Api.ReadOutputInput = {}, options?: CallOptions): Promise<OutputChunk> {
    const call = { ...options, path: taskPath(id, "/output"), query, waitSecs: query.waitSecs };
    return this.#connection.send({ ...call, method: "GET" }, readOutputChunk);
  }

  /** The output as it comes, through later attempts too, until the task is final. */
  followOutput(id: string, options: FollowOptions = {}): AsyncGenerator<OutputChunk> {
    return followOutput(this, id, options);
  }

  /** Never ends by itself: after a lost connection it resumes from the last event. */
  events(query: WithTags<Api.EventsInput> = {}, options: EventOptions = {}): AsyncGenerator<Api.FeedEvent> {
    return streamEvents(this.#connection, tagsAsPairs(query), options);
  }

  // Being a bot

  poll(request: Api.PollInput, options?: CallOptions): Promise<Api.PollReply> {
    const poll = { ...request, claimId: request.claimId ?? randomId() };
    return this.#post("/v1/poll", poll, { ...options, waitSecs: request.waitSecs ?? 25 });
  }

  heartbeat(
    lease: string,
    request: Api.HeartbeatInput = {},
    options?: CallOptions,
  ): Promise<Api.HeartbeatReply> {
    return this.#post(leasePath(lease, "/heartbeat"), request, { ...options, waitSecs: request.waitSecs });
  }

  finish(lease: string, report: Api.FinishInput, options?: CallOptions): Promise<Api.FinishReply> {
    return this.#post(leasePath(lease, "/finish"), report, options);
  }

  async release(lease: string, options?: CallOptions): Promise<void> {
    await this.#post(leasePath(lease, "/release"), {}, { ...options, doneIfRepeatGets: "lease_lost" });
  }

  appendOutput(
    lease: string,
    bytes: Uint8Array,
    query: Api.AppendOutputInput = {},
    options?: CallOptions,
  ): Promise<Api.AppendOutputReply> {
    const once = query.offset === undefined;
    return this.#post(leasePath(lease, "/output"), undefined, { ...options, query, bytes, once });
  }

  // Bots

  listBots(query: Api.ListBotsInput = {}, options?: CallOptions): Promise<Api.BotPage> {
    return this.#get("/v1/bots", query, options);
  }

  getBot(bot: string, query: InPool = {}, options?: CallOptions): Promise<Api.Bot> {
    return this.#get(botPath(bot), query, options);
  }

  drainBot(
    bot: string,
    { pool, reason }: InPool & Api.DrainInput = {},
    options?: CallOptions,
  ): Promise<Api.Bot> {
    return this.#post(botPath(bot, "/drain"), { reason }, { ...options, query: { pool } });
  }

  resumeBot(bot: string, query: InPool = {}, options?: CallOptions): Promise<Api.Bot> {
    return this.#post(botPath(bot, "/resume"), {}, { ...options, query });
  }

  /** Resolves with the bot if it stays listed because it is drained. */
  removeBot(bot: string, query: InPool = {}, options?: CallOptions): Promise<Api.RemovedBot | undefined> {
    return this.#delete(botPath(bot), { ...options, query });
  }

  // Pools

  listPools(query: Api.PageQueryInput = {}, options?: CallOptions): Promise<Api.PoolPage> {
    return this.#get("/v1/pools", query, options);
  }

  getPool(pool: string, options?: CallOptions): Promise<Api.Pool> {
    return this.#get(poolPath(pool), {}, options);
  }

  patchPool(pool: string, json: Api.PoolPatchInput, options?: CallOptions): Promise<Api.Pool> {
    return this.#connection.json({ ...options, method: "PATCH", path: poolPath(pool), json });
  }

  deletePool(pool: string, options?: CallOptions): Promise<void> {
    return this.#delete(poolPath(pool), options);
  }

  // Figures

  stats(query: InPool = {}, options?: CallOptions): Promise<Api.Stats> {
    return this.#get("/v1/stats", query, options);
  }

  /** The same as aligned tables. */
  statsText(query: InPool = {}, options?: CallOptions): Promise<string> {
    return this.#text("/v1/stats", { ...query, format: "text" }, options);
  }

  series(query: Api.SeriesInput = {}, options?: CallOptions): Promise<Api.Series> {
    return this.#get("/v1/stats/series", query, options);
  }

  metrics(options?: CallOptions): Promise<string> {
    return this.#text("/metrics", {}, options);
  }

  listQueues(query: Api.ListQueuesInput = {}, options?: CallOptions): Promise<Api.QueuePage> {
    return this.#get("/v1/queues", query, options);
  }

  getQueue(id: string, options?: CallOptions): Promise<Api.QueueDetail> {
    return this.#get(`/v1/queues/${segment(id)}`, {}, options);
  }

  backlog(query: Api.BacklogInput = {}, options?: CallOptions): Promise<Api.Backlog> {
    return this.#get("/v1/backlog", query, options);
  }

  history(query: Api.HistoryInput = {}, options?: CallOptions): Promise<Api.HistoryPage> {
    return this.#get("/v1/history", query, options);
  }

  #get<T>(path: string, query: object, call?: Partial<Call>): Promise<T> {
    return this.#connection.json({ ...call, method: "GET", path, query });
  }

  #text(path: string, query: object, call?: Partial<Call>): Promise<string> {
    return this.#connection.send({ ...call, method: "GET", path, query }, readText);
  }

  #post<T>(path: string, json: unknown, call?: Partial<Call>): Promise<T> {
    return this.#connection.json({ ...call, method: "POST", path, json });
  }

  #delete<T>(path: string, call?: Partial<Call>): Promise<T> {
    return this.#connection.json({ ...call, method: "DELETE", path, doneIfRepeatGets: "not_found" });
  }
}
