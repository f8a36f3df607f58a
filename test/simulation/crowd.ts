// Submitters, bots and watchers all at once, while faults strike. The ledger is the judge.
import { fail, ok, strictEqual } from "node:assert";
import { unfinishedIn } from "../../src/core/totals.ts";
import { ALL_FAULTS, type FaultName, FAULTS, pickVictim } from "./faults.ts";
import { type Lease, Ledger } from "./ledger.ts";
import { sampleCommits } from "./reloading.ts";
import type { Answer } from "./world/routing.ts";
import { KEYS, type SetUp, simulate, type World } from "./world/world.ts";

const LEASE_MS = 6000;
/** Far longer than a scenario, so that a poll that misses its wake-up is not rescued by its end. */
const WAIT_SECS = 300;
/** From the last fault: time for leases that never reached a bot to lapse, more than once. */
const DRAINED_WITHIN_MS = 60_000;

const WEATHERS: (FaultName | "restore")[][] = [
  ["stop"],
  ["stop", "stop", "repeats", "delays"],
  ["stop", "crash", "freeze"],
  ["lostMessages"],
  ["crash", "freeze", "repeats"],
  ALL_FAULTS,
  ALL_FAULTS,
  [...ALL_FAULTS, "restore", "restore", "restore"],
];

const isUnknown = ({ status }: Answer) => status === 0 || status === 503;

class Crowd {
  readonly ledger: Ledger;
  private readonly world: World;
  private readonly ids: string[] = [];
  private readonly polls = new Set<AbortController>();
  /** The tasks that any output was sent for. */
  private readonly logged = new Set<string>();
  private names = 0;
  private isOver = false;

  constructor(world: World) {
    this.world = world;
    this.ledger = new Ledger(world);
  }

  private pause(...choices: number[]) {
    const { time, random } = this.world;
    return time.sleep(random.between(0, 32 * random.pick(choices)) / 32);
  }

  private async send(method: string, path: string, body?: unknown, signal?: AbortSignal) {
    const { world } = this;
    while (world.listening.length === 0) await world.time.sleep(50);
    const [server, from] = [world.random.pick(world.listening), world.time.now];
    const request = `${server.name} ${method} ${path} ${JSON.stringify(body) ?? ""}`;
    world.note(request);
    const answer = await server.send(method, path, body, { signal });
    const { id, state, tasks, code } = answer.body ?? {};
    const told = [id, state, code, ...(tasks ?? []).map((task: Answer["body"]) => task.lease ?? task.id)];
    world.note(`  ${server.name} ${path} of ${from.toFixed(2)}: ${answer.status} ${told.filter(Boolean)}`);
    this.ledger.answered(request, from, answer);
    return answer;
  }

  private async insist(method: string, path: string, body?: unknown) {
    for (;;) {
      const answer = await this.send(method, path, body);
      if (!isUnknown(answer)) return answer;
      await this.pause(100);
    }
  }

  private draft(hasKey: boolean) {
    const { random } = this.world;
    const name = `t${++this.names}`;
    return {
      name,
      maxAttempts: 100,
      timeoutSecs: 3600,
      idempotencyKey: hasKey ? name : undefined,
      payload: random.chance(0.1) ? "x".repeat(1100) : undefined,
      dependsOn: this.ids.length > 0 && random.chance(0.2) ? [random.pick(this.ids)] : undefined,
    };
  }

  /** Only a submit with keys may be repeated. */
  async submitter() {
    const { random, time } = this.world;
    for (let left = random.between(1, 3); left > 0; left--) {
      await this.pause(2, 10, 60, 600);
      const hasKey = random.chance(0.4);
      const tasks = Array.from({ length: random.pick([1, 1, 1, 2]) }, () => this.draft(hasKey));
      const from = time.now;
      const answer = await this[hasKey ? "insist" : "send"]("POST", "/v1/tasks/batch", { tasks });
      if (isUnknown(answer)) continue;
      if (answer.status >= 400) {
        const lost = tasks
          .flatMap(({ dependsOn = [] }) => dependsOn)
          .find((id) => answer.body.detail.includes(id));
        this.ledger.missing(lost ?? fail(answer.body.detail));
        continue;
      }
      for (const [at, { id }] of answer.body.tasks.entries()) {
        this.ledger.submitted(tasks[at]!.name, id, from);
        this.ids.push(id);
      }
      if (random.chance(0.4)) await this.lookAt(this.ids.at(-1)!);
    }
  }

  private async lookAt(id: string) {
    const cancels = this.world.random.chance(0.2);
    if (cancels) this.ledger.canceling(id);
    const { status } = await (cancels
      ? this.insist("POST", `/v1/tasks/${id}/cancel`, {})
      : this.insist("GET", `/v1/tasks/${id}?waitSecs=${this.world.random.pick([0, 0, 1])}`));
    if (status !== 200) this.ledger.missing(id);
  }

  async bot(bot: string) {
    const { random, time } = this.world;
    const [hasClaims, capacity] = [random.chance(0.5), random.pick([1, 2])];
    for (let claims = 0, from = time.now; !this.isOver;) {
      const hangUp = new AbortController();
      if (random.chance(0.15)) void this.pause(2, 30, 500).then(() => hangUp.abort());
      const claimId = hasClaims ? `${bot}-${claims}` : undefined;
      const body = {
        bot,
        capacity,
        maxTasks: capacity,
        claimId,
        leaseSecs: LEASE_MS / 1000,
        waitSecs: WAIT_SECS,
      };
      this.polls.add(hangUp);
      const answer = await this.send("POST", "/v1/poll", body, hangUp.signal);
      this.polls.delete(hangUp);
      if (isUnknown(answer)) {
        await this.pause(2, 100);
        continue;
      }
      strictEqual(answer.status, 200);
      const held = answer.body.tasks.map(({ id, lease }: Answer["body"]) =>
        this.ledger.leased(id, lease, from, LEASE_MS),
      );
      await Promise.all(held.map((each: Lease) => this.work(each)));
      [claims, from] = [claims + 1, time.now];
    }
  }

  /** In two parts, each repeated until it is answered. Returns whether both were taken. */
  private async upload(held: Lease) {
    this.logged.add(held.task);
    for (const part of ["first ", held.lease]) {
      const path = `/v1/leases/${held.lease}/output?offset=${held.output.length}`;
      if ((await this.insist("POST", path, part)).status !== 200) return false;
      held.output += part;
    }
    return true;
  }

  private async work(held: Lease) {
    const { random, time } = this.world;
    const path = `/v1/leases/${held.lease}`;
    await this.pause(2, 10, 10, 60, 300, 300, 5000);
    if (random.chance(0.2) && !(await this.upload(held))) return this.ledger.refused(held);
    if (random.chance(0.3)) {
      const from = time.now;
      const { status, body } = await this.insist("POST", `${path}/heartbeat`, {});
      if (status !== 200) return this.ledger.refused(held);
      if (!body.stop) held.validUntil = from + LEASE_MS;
    }
    const { validUntil } = held;
    held.validUntil = 0;
    if (random.chance(0.1)) return void (await this.send("POST", `${path}/release`));
    const { status } = await this.insist("POST", `${path}/finish`, {
      outcome: "succeeded",
      result: held.lease,
    });
    if (status === 200) this.ledger.accepted(held);
    else this.ledger.refused({ ...held, validUntil });
  }

  async weather(names: (FaultName | "restore")[]) {
    const { world, ledger } = this;
    const strikes: Promise<unknown>[] = [];
    for (let left = world.random.between(1, 4); left > 0; left--) {
      await this.pause(10, 30, 100, 600, 2000);
      const name = world.random.pick(names);
      if (name === "restore") strikes.push(ledger.during({ fails: "any" }, async () => this.restore()));
      else if (world.awake.length > 1)
        strikes.push(ledger.during(FAULTS[name], () => FAULTS[name].strike(world, pickVictim(world))));
    }
    await Promise.all(strikes);
  }

  /** The store goes back to a backup, and loses even what it had confirmed. */
  private restore() {
    const { store, random, time } = this.world;
    const length = random.between(Math.max(store.journal.length - 12, 0), store.journal.length);
    const lostFrom = store.journal[length]?.at ?? time.date;
    this.world.note(`Redis is restored, and loses ${store.journal.length - length} writes`);
    this.ledger.restored(Math.floor(time.now) - (time.date - lostFrom));
    store.rollBack(length);
  }

  /** Waits for every task to end, sends the bots home, and returns the tasks. */
  async drain(): Promise<Answer["body"][]> {
    const { time, store } = this.world;
    const givenUpAt = time.now + DRAINED_WITHIN_MS;
    for (let ms = 20; ; ms = Math.min(ms * 4, 3000)) {
      const totals = store.data.run(["HMGET", KEYS.header, "totals"]) as [string | null];
      if (!totals[0] || unfinishedIn(JSON.parse(totals[0])) === 0) break;
      ok(time.now < givenUpAt, `tasks are left: ${totals}`);
      await time.sleep(ms);
    }
    const { items } = (await this.insist("GET", "/v1/tasks?limit=1000")).body;
    // A commit that was on its way may have brought more.
    if (items.some(({ endedAt }: Answer["body"]) => !endedAt)) return this.drain();
    this.isOver = true;
    for (const poll of this.polls) poll.abort();
    const read = async (path: string) => (await this.insist("GET", `/v1/tasks/${path}`)).body;
    return Promise.all(
      items.map(async ({ id }: Answer["body"]) => ({
        ...(await read(id)),
        output: this.logged.has(id) ? await read(`${id}/output`) : "",
      })),
    );
  }
}

export const playCrowd = (setUp: SetUp) =>
  simulate({ servers: 2 + (setUp.seed % 2), ...setUp }, async (world) => {
    const { random } = world;
    const checkReloads = sampleCommits(world, 0.01);
    const crowd = new Crowd(world);
    const bots = Promise.all(Array.from({ length: random.between(1, 3) }, (_, at) => crowd.bot(`b${at}`)));
    const busy = Promise.all([crowd.submitter(), crowd.submitter(), crowd.weather(random.pick(WEATHERS))]);
    const [tasks] = await Promise.all([busy.then(() => crowd.drain()), bots]);
    crowd.ledger.close(tasks);
    await checkReloads();
  });
