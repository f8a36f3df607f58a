// One operation at a time, each held against the plain model, with faults just before them and during them.
import fc from "fast-check";
import { attemptOf } from "../model/model/state.ts";
import { type Features, type Operation, scenarios } from "../model/operations.ts";
import { configure, perform } from "../model/perform.ts";
import { type ModelServer, Run } from "../model/run.ts";
import { ALL_FAULTS, type FaultName, FAULTS, pickVictim } from "./faults.ts";
import { sampleCommits } from "./reloading.ts";
import type { Server } from "./world/server.ts";
import { KEYS, POOL, type SetUp, simulate, type World } from "./world/world.ts";

const FEATURES: Features[] = [
  { policies: true },
  { pipelines: true },
  { policies: true, parking: true },
  { policies: true, pipelines: true, parking: true },
  { policies: true, sizes: true, parking: true },
  { policies: true, sizes: true, preemption: true, parking: true },
];
const BETWEEN_OPERATIONS: FaultName[] = ["stop", "crash", "freeze"];
/** The others may have a poll's task released and given again, which the model would take for two placements. */
const WITH_PARKED_POLLS: FaultName[] = [...BETWEEN_OPERATIONS, "repeats", "delays"];

const isSafeToRepeat = (operation: Operation) =>
  operation.do === "submit"
    ? operation.repeat
    : ["finish", "heartbeat", "cancel", "configure", "drain", "resume"].includes(operation.do);

class Modeled {
  readonly run: Run;
  private readonly world: World;
  private readonly faces = new Map<Server, ModelServer>();

  constructor(world: World, fleet: Run["fleet"]) {
    this.world = world;
    const servers = world.awake.map((server) => this.faceOf(server));
    this.run = new Run(POOL, fleet, servers, world.clock!, (line) => world.note(line));
  }

  private faceOf(server: Server): ModelServer {
    const face = this.faces.get(server) ?? {
      name: server.name,
      send: (...request) => server.send(...request),
      tick: (pool) => server.run(() => server.scheduler.tick(pool)),
      catchUp: (pool) => server.run(() => server.scheduler.gateway(pool).leader?.upkeep.catchUp()),
      parkedPolls: () => server.scheduler.parkedPolls,
    };
    this.faces.set(server, face);
    return face;
  }

  private use(servers: Server[], { server }: Operation) {
    this.run.servers = servers.map((each) => this.faceOf(each));
    this.run.server = this.run.servers.at(-server)!;
  }

  /** A client that repeats its request, on any server, until it has an answer. */
  private get insistent(): ModelServer {
    const { world } = this;
    let wasSent = false;
    const send: ModelServer["send"] = async (method, path, body) => {
      for (; ; await world.time.sleep(100)) {
        const answer = await world.random.pick(world.listening).send(method, path, body);
        if (answer.status === 0 || answer.status === 503) continue;
        // A server may itself have repeated a submit with keys, and then it answers as to a repeat.
        const isSubmit = /^\/v1\/tasks(\/batch)?$/.test(path) && answer.status === 200 && !wasSent;
        wasSent = true;
        return isSubmit ? { ...answer, status: 201 } : answer;
      }
    };
    return { ...this.run.server, name: "any", send };
  }

  async step(operation: Operation) {
    const { run, world } = this;
    const { random } = world;
    this.use(world.awake, operation);
    await run.pass(1);
    // A load looks at each blocked task again, which the contract allows and the model cannot time.
    const isCertain = !run.model
      .inState("blocked")
      .some(({ request, awaitsKey }) => request.reuse && awaitsKey);
    if (isCertain && random.chance(isSafeToRepeat(operation) ? 0.25 : 0.08)) await this.withFault(operation);
    else await perform(run, operation);
    await run.settle();
  }

  private async withFault(operation: Operation) {
    const { run, world } = this;
    const { random, loads } = world;
    const victim = pickVictim(world);
    // With whole terms given beforehand, it makes no difference at which moment a new leader gives them.
    await run.outage();
    for (const [bot, { server }] of run.parked) if (server === this.faceOf(victim)) await run.hangUp(bot);
    const others = world.awake.filter((server) => server !== victim);
    this.use(others, operation);
    if (run.parked.size === 0 && operation.do !== "wait" && operation.do !== "park" && random.chance(0.15))
      await this.thenRestore(operation);
    else if (isSafeToRepeat(operation)) {
      const name = random.pick(run.parked.size > 0 ? WITH_PARKED_POLLS : ALL_FAULTS);
      const fault = world.time
        .sleep(random.between(0, 96) / 32)
        .then(() => FAULTS[name].strike(world, victim));
      run.server = this.insistent;
      await Promise.all([perform(run, operation), fault]);
      await world.time.sleep(FAULTS[name].fails === "any" ? 3000 : 0);
    } else {
      const fault = FAULTS[random.pick(BETWEEN_OPERATIONS)].strike(world, victim);
      if (operation.do !== "wait") await perform(run, operation);
      await fault;
    }
    this.use(world.awake, operation);
    await run.outage();
    if (world.loads === loads) return;
    for (const attempt of run.model.inState("running").map(attemptOf))
      attempt.leaseUntil = run.model.now + attempt.leaseSecs * 1000;
  }

  /** The store loses the operation, and so does the model. */
  private async thenRestore(operation: Operation) {
    const { run, world } = this;
    const { store } = world;
    const [length, before, fleet] = [store.journal.length, structuredClone(run.model), [...run.fleet]];
    const commit = () => String(store.data.run(["HMGET", KEYS.header, "commit"]));
    const first = commit();
    await perform(run, operation);
    await run.settle();
    if (commit() === first) return;
    world.note("Redis is restored to just before that");
    store.rollBack(length);
    Object.assign(run.model, before);
    Object.assign(run.fleet, fleet);
  }
}

export function playModeled(setUp: SetUp, operationCount: number) {
  const { seed } = setUp;
  const arbitrary = scenarios(FEATURES[seed % FEATURES.length]!, [operationCount, operationCount]);
  const { settings, fleet, operations } = fc.sample(arbitrary, { seed, numRuns: 1, unbiased: true })[0]!;
  return simulate({ ...setUp, clock: { nowMs: Date.UTC(2030, 0, 1), outageMs: 0 } }, async (world) => {
    const checkReloads = sampleCommits(world, 0.05);
    const modeled = new Modeled(world, fleet);
    await configure(modeled.run, settings);
    for (const operation of operations) await modeled.step(operation);
    await modeled.run.compare();
    await checkReloads();
  });
}
