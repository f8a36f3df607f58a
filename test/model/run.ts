// One scenario's pool, on real servers and in the model, kept in step.
import { deepStrictEqual, fail, strictEqual } from "node:assert";
import type { Clock } from "../../src/pools/index.ts";
import type { Reply } from "../support/api.ts";
import {
  acceptGrants,
  type Ask,
  dropStaleWants,
  type Grant,
  isJustOffered,
  optionsFor,
} from "./model/dispatch.ts";
import { controlledBy } from "./model/eligibility.ts";
import { cascade, failFast, see } from "./model/life-cycle.ts";
import { acceptStopping, preemptibles } from "./model/preemption.ts";
import { type Bot, isDraining, Pool, type Registration } from "./model/state.ts";
import { fireDeadlines, nextDeadline } from "./model/time.ts";

type Answer = Pick<Reply, "status" | "body">;

/** A server behind HTTP, or one in the simulation. */
export interface ModelServer {
  name: string;
  send(method: string, path: string, body?: unknown, options?: { signal: AbortSignal }): Promise<Answer>;
  tick(pool: string): Promise<void>;
  /** Waits for what an operation left behind it, without the tick that would cover up a missed wake-up. */
  catchUp(pool: string): Promise<void> | undefined;
  parkedPolls(): number;
}

interface ParkedPoll {
  bot: Bot;
  ask: Ask;
  server: ModelServer;
  since: number;
  abort: AbortController;
  reply: Promise<Answer | undefined>;
}

const TELLING_FIELDS = "tasks id state lease controller finished accepted idle stop reason code".split(" ");
/** Reading everything costs more than a step does, and a difference rarely heals. */
const COMPARE_EVERY = 4;
const LONGEST_WAIT_SECS = 300;
const OUTAGE_MS = 60_000;
const WAKE_UP_MS = 10_000;

/** By the global timer, which the simulation replaces. */
const sleep = (ms: number) => new Promise<undefined>((resolve) => setTimeout(resolve, ms, undefined).unref());

export class Run {
  readonly model: Pool;
  /** Every lease given so far. */
  readonly leases: string[] = [];
  readonly parked = new Map<string, ParkedPoll>();
  readonly name: string;
  readonly fleet: Registration[];
  servers: ModelServer[];
  /** The server that the present operation goes to. */
  server: ModelServer;
  private steps = 0;
  private readonly clock: Clock;
  /** Takes each request that changed something, with its answer, for the report of a failure. */
  private readonly trace: (line: string) => void;

  constructor(
    name: string,
    fleet: Registration[],
    servers: ModelServer[],
    clock: Clock,
    trace: Run["trace"],
  ) {
    this.name = name;
    this.fleet = structuredClone(fleet);
    this.servers = servers;
    this.server = servers[0]!;
    this.clock = clock;
    this.trace = trace;
    this.model = new Pool(clock.nowMs);
  }

  private note(line: string) {
    this.trace(`${this.model.now / 1000} ${line.replace(/x{99,}/g, "x…").replaceAll(`${this.name}-`, "")}`);
  }

  async send(method: string, path: string, body: unknown, ...expected: number[]) {
    const reply = await this.server.send(method, path, body);
    const answer = JSON.stringify(reply.body, TELLING_FIELDS);
    this.note(`${this.server.name} ${method} ${path} ${JSON.stringify(body)} → ${answer}`);
    if (!expected.includes(reply.status)) fail(`${method} ${path} answered ${reply.status}, not ${expected}`);
    return reply;
  }

  private tick(server = this.server) {
    return server.tick(this.name);
  }

  private async list(what: string) {
    return (await this.server.send("GET", `/v1/${what}?pool=${this.name}&limit=1000`)).body.items;
  }

  /** A poll that finds nothing asks once more if tasks were about to move on, and parked polls may come between. */
  async acceptReply(bot: Bot, ask: Ask, grants: Grant[]) {
    const { model } = this;
    cascade(model);
    const mayAskAgain = !optionsFor(model, bot, ask).some(
      ({ task, isOwed }) => isOwed && !isJustOffered(model, task),
    );
    const racing = mayAskAgain && this.parked.size > 0;
    if (
      mayAskAgain &&
      grants.length > 0 &&
      !optionsFor(model, bot, ask).some(({ task }) => task.id === grants[0]!.id)
    )
      failFast(model);
    if (racing && grants.length > 0) await this.acceptWakeUps(true, bot);
    this.accept(bot, ask, grants, racing);
  }

  private accept(bot: Bot, ask: Ask, grants: Grant[], racing: boolean) {
    this.leases.push(...grants.map((grant) => grant.lease));
    acceptGrants(this.model, bot, ask, grants, racing);
  }

  /** A parked bot may ask again, and so reserve room, at any moment. */
  private noteWants() {
    for (const { bot, ask } of this.parked.values()) optionsFor(this.model, bot, ask);
  }

  private parkedOn(server: ModelServer) {
    return [...this.parked.values()].filter((poll) => poll.server === server).length;
  }

  async park(bot: Bot, ask: Ask, body: object) {
    const { server } = this;
    const abort = new AbortController();
    this.note(`${server.name} parks ${JSON.stringify(body)}`);
    let isAnswered = false;
    const reply = server
      .send("POST", "/v1/poll", { ...body, waitSecs: LONGEST_WAIT_SECS }, { signal: abort.signal })
      .catch(() => undefined)
      .finally(() => (isAnswered = true));
    bot.parked = true;
    this.parked.set(bot.name, { bot, ask, server, since: this.model.now, abort, reply });
    const isRegistered = async () =>
      (await this.list("bots")).some(
        (seen: Reply["body"]) => seen.bot === bot.name && Date.parse(seen.lastSeenAt) === this.model.now,
      );
    while (!isAnswered && !(await isRegistered())) await sleep(1);
  }

  /** Waits for the reply to a parked poll. */
  async answerTo(name: string) {
    const poll = this.parked.get(name) ?? fail(`${name} was given a task without a poll`);
    const reply = await Promise.race([poll.reply, sleep(WAKE_UP_MS)]);
    this.note(`${name} is answered ${JSON.stringify(reply?.body, TELLING_FIELDS)}`);
    strictEqual(reply?.status, 200, `the parked poll of ${name} got no answer`);
    this.unpark(poll);
    return { ...poll, grants: reply.body.tasks as Grant[] };
  }

  private unpark({ bot }: ParkedPoll) {
    this.parked.delete(bot.name);
    bot.parked = false;
    see(this.model, bot);
  }

  async hangUp(name: string) {
    const poll = this.parked.get(name);
    if (!poll) return;
    this.note(`${name} hangs up`);
    poll.abort.abort();
    this.unpark(poll);
    while (poll.server.parkedPolls() > this.parkedOn(poll.server)) await sleep(1);
    await this.tick(poll.server);
  }

  /** Accepts what parked polls were given, in the order that they got it. Returns whether there was any. */
  private async acceptWakeUps(racing: boolean, before?: Bot) {
    const placements: { bot: string }[] = await this.list("history");
    const unseen = placements.reverse().slice(this.model.served.length);
    for (const name of new Set(unseen.map((placement) => placement.bot))) {
      if (name === before?.name) break;
      const { bot, ask, grants } = await this.answerTo(name);
      // It may get fewer than it asked for, so that other parked bots get some.
      this.accept(bot, { ...ask, maxTasks: Math.min(ask.maxTasks, grants.length) }, grants, racing);
      // Its search may have gone on past what it got, and reserved room.
      optionsFor(this.model, bot, ask);
      this.noteWants();
    }
    return unseen.length > 0;
  }

  private async settleParkedPolls(racing: boolean) {
    const givenUpAt = Date.now() + WAKE_UP_MS;
    for (let quietRounds = 0; this.parked.size > 0 && quietRounds < 2; quietRounds++) {
      const polls = [...this.parked.values()];
      this.noteWants();
      const owed = polls.filter(({ bot, ask }) =>
        optionsFor(this.model, bot, ask).some(({ isOwed }) => isOwed),
      );
      // A tick would cover up a wake-up that was missed.
      if (owed.length === 0) for (const server of this.servers) await this.tick(server);
      if (await this.acceptWakeUps(racing)) quietRounds = -1;
      else if (owed.length > 0) {
        if (Date.now() > givenUpAt) fail(`${owed[0]!.bot.name} stays parked while it may run a task`);
        quietRounds = -1;
      }
    }
  }

  private async acceptPreemptions() {
    const stopping = [];
    for (const task of preemptibles(this.model)) {
      const { body } = await this.server.send("GET", `/v1/tasks/${task.id}/explain`);
      if (body.message.includes("being preempted")) stopping.push(task);
    }
    acceptStopping(this.model, stopping);
  }

  /** Lets the consequences of an operation run their course, on both sides. */
  async settle(timersAreDue = false) {
    const { model } = this;
    if (timersAreDue) fireDeadlines(model);
    const steps = [failFast(model), fireDeadlines(model), failFast(model)];
    await (timersAreDue || steps[1]
      ? this.tick()
      : Promise.all(this.servers.map((server) => server.catchUp(this.name))));
    await this.settleParkedPolls(steps.includes(true));
    dropStaleWants(model);
    await this.acceptPreemptions();
    if (++this.steps % COMPARE_EVERY === 0) await this.compare();
  }

  /** Stops at each deadline on the way, so that every timer must fire at its very millisecond. */
  async pass(ms: number) {
    const { model } = this;
    const until = model.now + ms;
    for (const [name, { since }] of this.parked)
      if (until > since + LONGEST_WAIT_SECS * 900) await this.hangUp(name);
    for (let next = nextDeadline(model); next <= until; next = nextDeadline(model)) {
      this.clock.nowMs = model.now = next;
      this.note("timers");
      await this.settle(true);
    }
    this.clock.nowMs = model.now = until;
  }

  /** No server has reached Redis for a while, so leases and bots get a whole new term. */
  async outage() {
    this.note("outage");
    this.model.resumedAt = this.model.now;
    this.clock.outageMs += OUTAGE_MS;
    await this.tick();
  }

  async compare() {
    const { model } = this;
    const [tasks, bots] = await Promise.all([this.list("tasks"), this.list("bots")]);
    const describe = (...facts: unknown[]) => JSON.stringify(facts);
    deepStrictEqual(
      tasks
        .reverse()
        .map(({ id, state, reason, fallback, attempts }: Reply["body"]) =>
          describe(
            id,
            state,
            reason,
            fallback,
            ...attempts.map(({ bot, outcome }: Reply["body"]) => [bot, outcome]),
          ),
        ),
      model.tasks.map(({ id, state, reason, step, attempts }) =>
        describe(id, state, reason, step, ...attempts.map(({ bot, outcome }) => [bot.name, outcome])),
      ),
    );
    const ids = (some: { id: string }[]) => some.map(({ id }) => id);
    deepStrictEqual(
      bots
        .map(({ bot, state, tasks, controlling }: Reply["body"]) =>
          describe(bot, state === "offline", state === "draining", tasks.sort(), controlling.sort()),
        )
        .sort(),
      model.bots
        .map((bot) =>
          describe(
            bot.name,
            !bot.live,
            bot.live && isDraining(bot),
            ids(model.heldBy(bot)),
            ids(controlledBy(model, bot)),
          ),
        )
        .sort(),
    );
  }
}
