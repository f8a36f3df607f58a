import type { LeasedTask, PollInput, PollReply } from "../protocol/index.ts";
import { LIMITS } from "../protocol/limits.ts";
import { onAbort } from "./abort.ts";
import { Attempt, type AttemptEnd, type TaskHandler, type TaskReport } from "./attempt.ts";
import type { MusterClient } from "./client.ts";
import { hasCode } from "./error.ts";
import { randomId } from "./random-id.ts";

/** How long a worker that is stopping tries to tell the server. */
const FAREWELL_MS = 5000;
/** So that a poll with the largest results still passes a proxy's usual limit. */
const REPORTS_PER_POLL = 3;
/** How long results wait for a poll that a health check holds up. */
const REPORT_DELAY_MS = 100;
const UNHEALTHY_WAIT_SECS = 2;

type Identity = Pick<
  PollInput,
  | "bot"
  | "pool"
  | "dimensions"
  | "capacity"
  | "resources"
  | "onlyFor"
  | "role"
  | "queue"
  | "leaseSecs"
  | "handles"
  | "version"
>;

export type Description = Pick<PollInput, "dimensions" | "handles" | "version" | "adminOnly">;

export interface WorkOptions extends Identity {
  /** Take one task, then leave. */
  once?: boolean;
  /** When aborted: take nothing new, finish and report what is running, then leave. */
  drain?: AbortSignal;
  /** When aborted: stop the handlers, give their tasks back, then leave. */
  signal?: AbortSignal;
  /** Asked before each poll and each task. While it gives a reason or throws, the bot takes no work. */
  health?(): Promise<string | undefined> | string | undefined;
  /** Asked before each poll, for what may change while the bot runs. */
  describe?(): Promise<Description> | Description;
  /** Called when the server first accepts this bot. */
  onReady?(): void;
  onTaskEnd?(task: LeasedTask, end: AttemptEnd): void;
  onWarning?(text: string): void;
}

type Report = TaskReport & { lease: string };

class Worker {
  readonly #client: MusterClient;
  readonly #options: WorkOptions;
  readonly #handler: TaskHandler;
  readonly #identity: Identity & { session: string };
  readonly #running = new Set<Attempt>();
  /** Attempts, and the calls that report or release them. */
  readonly #unsettled = new Set<Promise<void>>();
  /** Reports that ride on the next poll. They come back here if it fails. */
  #reports: Report[] = [];
  /** Kept until its poll is answered, so that what an aborted poll claimed can still be collected. */
  #claimId = randomId();
  readonly #draining = new AbortController();
  readonly #giveUp = new AbortController();
  #stopping = false;
  #registered = false;
  #unhealthy: string | undefined;
  /** The poll that is out, if any: what it said of the bot, and how to give it up. */
  #parked: { description: string; abort(): void } | undefined;
  /** Set while the loop waits for room, which is when no poll is out. */
  #wake: (() => void) | undefined;

  constructor(client: MusterClient, options: WorkOptions, handler: TaskHandler) {
    const {
      bot,
      pool,
      dimensions,
      capacity,
      resources,
      onlyFor,
      role,
      queue,
      handles,
      version,
      leaseSecs = 30,
    } = options;
    this.#client = client;
    this.#options = options;
    this.#handler = handler;
    this.#identity = {
      bot,
      pool,
      dimensions,
      capacity,
      resources,
      onlyFor,
      role,
      queue,
      handles,
      version,
      leaseSecs,
      session: randomId(),
    };
  }

  drain = (): void => {
    this.#draining.abort();
    this.#wake?.();
  };

  stop = (): void => {
    this.#stopping = true;
    this.drain();
    for (const attempt of this.#running) attempt.stop("released");
    this.#giveUpSoon();
  };

  async run(): Promise<void> {
    try {
      await this.#takeTasks();
      await this.#announceDrain();
    } catch (error) {
      this.stop();
      throw error;
    } finally {
      this.#sendReports();
      while (this.#unsettled.size > 0) await Promise.all(this.#unsettled);
      await this.#leave();
    }
  }

  async #takeTasks(): Promise<void> {
    const { signal } = this.#draining;
    const maxTasks = this.#options.once || this.#identity.capacity == null ? 1 : 100;
    while (!signal.aborted) {
      if (this.#isFull() && this.#reports.length === 0) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
        this.#wake = undefined;
        continue;
      }
      const unhealthy = this.#options.health && (await this.#checkHealth());
      // The first poll does not wait, so that a bad name or token shows at once.
      const waitSecs = !this.#registered ? 0 : unhealthy ? UNHEALTHY_WAIT_SECS : 25;
      const tasks = await this.#poll({ maxTasks, waitSecs, unhealthy }, signal);
      for (const task of tasks) this.#start(task);
      if (this.#options.once && tasks.length > 0) return this.drain();
    }
  }

  async #checkHealth(): Promise<string | undefined> {
    const slow = setTimeout(() => this.#sendReports(), REPORT_DELAY_MS);
    const given = await (async () => this.#options.health!())().catch(String);
    clearTimeout(slow);
    // Well inside the limit, since the server's refusal of a reason would end the bot.
    const reason =
      given
        ?.replace(/\p{Cc}+/gu, " ")
        .trim()
        .slice(0, LIMITS.textChars / 2)
        .replace(/\p{Cs}/gu, "") || undefined;
    if (reason !== this.#unhealthy && !this.#draining.signal.aborted)
      this.#warn(reason ? `Unhealthy: ${reason}` : "Healthy again.");
    return (this.#unhealthy = reason);
  }

  #sendReports(): void {
    for (const report of this.#reports.splice(0)) this.#track(this.#finish(report));
  }

  #isFull(): boolean {
    const used = Array.from(this.#running).reduce((sum, { task }) => sum + Math.round(task.cost * 1000), 0);
    return this.#running.size > 0 && used >= Math.round((this.#identity.capacity ?? 0) * 1000);
  }

  /** Returns no tasks if the signal cuts it short. */
  async #poll(request: Partial<PollInput>, signal: AbortSignal): Promise<LeasedTask[]> {
    const description = this.#options.describe && (await this.#options.describe());
    // Taken out, so that a slow health check does not send them a second time.
    const finished = this.#reports.splice(0);
    const cutShort = new AbortController();
    const abort = (): void => cutShort.abort();
    const stopListening = onAbort(signal, abort);
    if (signal.aborted) abort();
    if (description) this.#parked = { description: JSON.stringify(description), abort };
    let reply: PollReply;
    try {
      const poll = { ...this.#identity, ...description, ...request, claimId: this.#claimId, finished };
      reply = await this.#client.poll(poll, { signal: cutShort.signal, retrySecs: Infinity });
    } catch (error) {
      this.#reports.push(...finished);
      if (cutShort.signal.aborted) return [];
      throw error;
    } finally {
      this.#parked = undefined;
      stopListening();
    }
    this.#claimId = randomId();
    for (const { accepted, code } of reply.finished)
      if (!accepted) this.#warn(`A result was refused: ${code}.`);
    if (!this.#registered) this.#options.onReady?.();
    this.#registered = true;
    return reply.tasks;
  }

  /** Shows the bot as draining while it still works, so that no task counts on it. */
  async #announceDrain(): Promise<void> {
    if (this.#running.size === 0 || this.#stopping) return;
    const claimedUnseen = await this.#poll({ unhealthy: "shutting down", waitSecs: 0 }, this.#giveUp.signal);
    for (const task of claimedUnseen) this.#track(this.#release(task));
  }

  #start(task: LeasedTask): void {
    if (this.#stopping) return this.#track(this.#release(task));
    const attempt = new Attempt(task);
    this.#running.add(attempt);
    // The machine may have fallen sick while the poll waited.
    const handleIfHealthy: TaskHandler = async (task, context) => {
      if (await this.#checkHealth()) attempt.stop("released");
      return context.signal.aborted ? { outcome: "bot_error" } : this.#handler(task, context);
    };
    const handler = this.#options.health ? handleIfHealthy : this.#handler;
    const running = attempt.run(this.#client, handler, this.#giveUp.signal, this.#warn);
    this.#track(running.then((end) => this.#settle(attempt, end)));
  }

  async #settle(attempt: Attempt, end: AttemptEnd): Promise<void> {
    const { task } = attempt;
    const report = { lease: task.lease, outcome: end.outcome, result: end.result, files: end.files };
    // A task may leave a cache, which the next one should be able to count on.
    const description = this.#parked && JSON.stringify(await this.#options.describe!());
    const outdated = this.#parked && this.#parked.description !== description ? this.#parked : undefined;
    this.#running.delete(attempt);
    this.#options.onTaskEnd?.(task, end);
    const pollIsNext =
      (this.#wake ?? outdated) && !this.#draining.signal.aborted && this.#reports.length < REPORTS_PER_POLL;
    this.#wake?.();
    if (pollIsNext) outdated?.abort();
    if (end.stopped === "released") return this.#release(task);
    // The server might take it as a late result, when it only tells of work cut short.
    if (end.stopped === "lease_lost") return;
    if (pollIsNext) this.#reports.push(report);
    else await this.#finish(report);
  }

  async #finish({ lease, ...report }: Report): Promise<void> {
    await this.#client
      .finish(lease, report, { signal: this.#giveUp.signal, retrySecs: Infinity })
      .catch((error: Error) => this.#warn(`A result was not delivered: ${error.message}`));
  }

  async #release({ id, lease }: LeasedTask): Promise<void> {
    await this.#client
      .release(lease, { signal: this.#giveUp.signal, retrySecs: Infinity })
      .catch((error: Error) => {
        if (!hasCode(error, "lease_lost")) this.#warn(`${id} was not released: ${error.message}`);
      });
  }

  async #leave(): Promise<void> {
    if (!this.#registered) return;
    // Failing this, the bot goes offline by its silence.
    await this.#client
      .poll(
        { ...this.#identity, leave: true, maxTasks: 0 },
        { signal: AbortSignal.timeout(FAREWELL_MS), retrySecs: 1 },
      )
      .catch(() => {});
  }

  /** The handlers may take their time to stop; the wait for the server starts after them. */
  #giveUpSoon(): void {
    const handlers = Array.from(this.#running, (attempt) => attempt.handled);
    void Promise.all(handlers).then(() => {
      const timeout = AbortSignal.timeout(FAREWELL_MS);
      timeout.onabort = () => this.#giveUp.abort(new Error("the server did not answer in time"));
    });
  }

  #track(work: Promise<void>): void {
    const tracked = work.finally(() => this.#unsettled.delete(tracked));
    this.#unsettled.add(tracked);
  }

  #warn = (text: string): void => this.#options.onWarning?.(text);
}

/** Polls for tasks and hands each to the handler, keeping its lease alive. Resolves when the bot has left. */
export async function work(client: MusterClient, options: WorkOptions, handler: TaskHandler): Promise<void> {
  const { signal, drain } = options;
  if (signal?.aborted || drain?.aborted) return;
  const worker = new Worker(client, options, handler);
  const listeners = [onAbort(signal, worker.stop), onAbort(drain, worker.drain)];
  await worker.run().finally(() => listeners.forEach((stopListening) => stopListening()));
}
