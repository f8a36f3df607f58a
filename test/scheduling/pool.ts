import { setMaxListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { type Muster, type Reply, startMuster, type TestServer } from "../support/api.ts";
import { startProxy } from "../support/network.ts";

type Fields = Record<string, unknown>;
export type Pool = ReturnType<typeof poolOn>;

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

export const namesOf = (tasks: { name: string }[]) => tasks.map((task) => task.name);
export const idsOf = (tasks: { id: string }[]) => tasks.map((task) => task.id);

/** The body of a reply that must have this status. */
export async function bodyOf(sent: Promise<Reply>, status = 200) {
  const reply = await sent;
  expect(reply.status, reply.text).toBe(status);
  return reply.body;
}

/** The `detail` of a reply that must be this problem. */
export async function refusal(sent: Promise<Reply>, status: number, code: string): Promise<string> {
  const problem = await bodyOf(sent, status);
  expect(problem.code).toBe(code);
  return problem.detail;
}

/** For what happens in steps, or on another server. */
export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 20_000, interval: 10 });

/** Counts those inside scripts too. */
export async function commandsRun({ redis }: Muster) {
  return Number(/total_commands_processed:(\d+)/.exec(String(await redis.call("info", "stats")))![1]);
}

/** One pool as its users see it, through one server. Polls answer at once unless they `park`. */
export function poolOn(muster: Muster, name: string, signal: AbortSignal, server: TestServer = muster) {
  const { get, post, patch, del } = server;
  const inPool = (path: string, query = "") => `${path}?pool=${name}${query && `&${query}`}`;

  const send = {
    submit: (task: Fields = {}) => post("/v1/tasks", { pool: name, ...task }),
    batch: (tasks: Fields[]) =>
      post("/v1/tasks/batch", { tasks: tasks.map((task) => ({ pool: name, ...task })) }),
    poll: (bot: string, fields: Fields = {}, until = signal) =>
      post("/v1/poll", { pool: name, bot, waitSecs: 0, ...fields }, { signal: until }),
    heartbeat: (lease: string, fields?: Fields) => post(`/v1/leases/${lease}/heartbeat`, fields),
    finish: (lease: string, outcome = "succeeded", result?: unknown) =>
      post(`/v1/leases/${lease}/finish`, { outcome, result }),
    release: (lease: string) => post(`/v1/leases/${lease}/release`),
    configure: (settings: Fields) => patch(`/v1/pools/${name}`, settings),
  };

  const pool = {
    name,
    server,
    send,
    signal,
    inPool,
    advance: muster.advance,
    /** The clock's time, this many seconds from now. */
    timeIn: (secs: number) => new Date(muster.clock.nowMs + secs * 1000).toISOString(),
    through: (other: TestServer): Pool => poolOn(muster, name, signal, other),

    configure: (settings: Fields) => bodyOf(send.configure(settings)),
    submit: async (task?: Fields): Promise<string> => (await bodyOf(send.submit(task), 201)).id,
    batch: async (tasks: Fields[]) => idsOf((await bodyOf(send.batch(tasks), 201)).tasks),
    /** Submits many tasks, in as many batches as that takes. */
    async fill(count: number, make: (index: number) => Fields = () => ({})) {
      const ids: string[] = [];
      while (ids.length < count)
        ids.push(
          ...(await pool.batch(times(Math.min(1000, count - ids.length), (i) => make(ids.length + i)))),
        );
      return ids;
    },
    task: (id: string) => bodyOf(get(`/v1/tasks/${id}`)),
    /** Such as "queued", or "expired: queue_timeout". */
    async status(id: string) {
      const { state, reason } = await pool.task(id);
      return reason ? `${state}: ${reason}` : state;
    },
    statuses: (ids: string[]) => Promise.all(ids.map(pool.status)),
    move: (id: string, fields: Fields) => bodyOf(patch(`/v1/tasks/${id}`, fields)),
    cancel: (id: string, fields?: Fields) => bodyOf(post(`/v1/tasks/${id}/cancel`, fields)),
    cancelAll: (fields: Fields) => bodyOf(post("/v1/tasks/cancel", { pool: name, ...fields })),
    erase: (id: string) => bodyOf(del(`/v1/tasks/${id}`), 204),
    retry: (id: string, fields?: Fields) => bodyOf(post(`/v1/tasks/${id}/retry`, fields), 201),
    explain: (id: string) => bodyOf(get(`/v1/tasks/${id}/explain`)),
    dryRun: (task: Fields = {}) => bodyOf(post("/v1/tasks/dry-run", { pool: name, ...task })),

    poll: (bot: string, fields?: Fields) => bodyOf(send.poll(bot, fields)),
    /** Makes a bot known without taking a task. */
    register: (bot: string, fields?: Fields) => pool.poll(bot, { maxTasks: 0, ...fields }),
    async take(bot: string, fields?: Fields) {
      const { tasks, idle } = await pool.poll(bot, fields);
      expect(tasks, `${bot} is idle: ${idle}`).toHaveLength(1);
      return tasks[0];
    },
    takeAll: async (bot: string, fields?: Fields) =>
      (await pool.poll(bot, { capacity: 1000, maxTasks: 1000, ...fields })).tasks,
    /** Why a poll gets nothing; null if it gets a task. */
    idle: async (bot: string, fields?: Fields) => (await pool.poll(bot, fields)).idle,
    /** Resolves once the poll is parked, with its reply to come. */
    async park(bot: string, fields?: Fields, until = signal) {
      const parked = server.scheduler.parkedPolls;
      const reply = bodyOf(send.poll(bot, { waitSecs: 50, ...fields }, until));
      reply.catch(() => {});
      await server.parked(parked + 1);
      return { reply, ids: async () => idsOf((await reply).tasks) };
    },
    heartbeat: async (lease: string, fields?: Fields) => (await bodyOf(send.heartbeat(lease, fields))).stop,
    finish: (lease: string, outcome?: string, result?: unknown) =>
      bodyOf(send.finish(lease, outcome, result)),
    release: (lease: string) => bodyOf(send.release(lease)),
    /** Takes the next task and ends it. */
    async run(bot: string, outcome?: string, fields?: Fields) {
      const task = await pool.take(bot, fields);
      await pool.finish(task.lease, outcome);
      return task;
    },
    /** The names of all tasks that one bot gets, one after another. */
    async order(fields?: Fields) {
      const names: string[] = [];
      for (;;) {
        const [task] = (await pool.poll("one-by-one", fields)).tasks;
        if (!task) return names;
        names.push(task.name);
        await pool.finish(task.lease);
      }
    },

    bot: (bot: string) => bodyOf(get(inPool(`/v1/bots/${bot}`))),
    drain: (bot: string, reason?: string) => bodyOf(post(inPool(`/v1/bots/${bot}/drain`), { reason })),
    resume: (bot: string) => bodyOf(post(inPool(`/v1/bots/${bot}/resume`))),
    removeBot: (bot: string) => bodyOf(del(inPool(`/v1/bots/${bot}`)), 204),

    read: (path: string, query?: string) => bodyOf(get(inPool(`/v1/${path}`, query))),
    /** Every item of a list, page by page. */
    async list(path: string, query = "limit=1000") {
      let page = await pool.read(path, query);
      const items = [...page.items];
      while (page.nextCursor !== null) {
        page = await pool.read(path, `${query}&cursor=${encodeURIComponent(page.nextCursor)}`);
        items.push(...page.items);
      }
      return items;
    },
    stats: async () => (await pool.read("stats")).pools[0],
  };
  return pool;
}

/** The pool through a server of its own, which reaches Redis by way of this port. */
export async function behind(port: number, muster: Muster, pool: Pool) {
  const other = await startMuster({ redis: { ...muster.redis, url: `redis://127.0.0.1:${port}` } });
  other.clock.nowMs = muster.clock.nowMs;
  onTestFinished(() => other.close());
  return pool.through(other);
}

/** The pool through its leader, which can be made to lose the reply to its next commit that holds some text. */
export async function lossy(muster: Muster, pool: Pool) {
  const proxy = await startProxy({ path: muster.redis.socket });
  onTestFinished(() => proxy.stop());
  const far = await behind(proxy.port, muster, pool);
  await far.register("a");
  return { far, lose: (text: string) => proxy.dropReplies(1, (_, request) => request.includes(text)) };
}

let poolCount = 0;

/** Gives each file a server, and each test a new `pool` and, if it asks, the same pool through a `second` server. */
export const it = test.extend<{ muster: Muster; pool: Pool; second: Pool }>({
  muster: [
    // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
    async ({}, use) => {
      const muster = await startMuster();
      await use(muster);
      await muster.close();
    },
    { scope: "file" },
  ],
  async pool({ muster }, use) {
    const ending = new AbortController();
    setMaxListeners(10_000, ending.signal);
    await use(poolOn(muster, `pool-${++poolCount}`, ending.signal));
    ending.abort();
    await muster.parked(0);
  },
  async second({ muster, pool }, use) {
    const server = await muster.addServer();
    await use(pool.through(server));
    await server.stop();
  },
});
