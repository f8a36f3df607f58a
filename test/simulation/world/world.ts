// Several servers, one store and one clock. Everything that happens in it follows from its seed.
import type { Clock } from "../../../src/pools/index.ts";
import { PoolKeys } from "../../../src/store/pool/keys.ts";
import { type Random, seededRandom } from "../../chaos/random.ts";
import type { SimulatedLink, Traffic, Trouble } from "./link.ts";
import { Server } from "./server.ts";
import { type Fence, Store } from "./store.ts";
import { Time } from "./time.ts";

export const POOL = "default";
export const KEYS = new PoolKeys("muster", POOL);
const LONGEST_MS = 4_000_000;

export interface SetUp {
  seed: number;
  servers?: number;
  /** The pools' time stands still unless the scenario moves it. The servers' own timers run on. */
  clock?: Clock;
  fence?: Fence;
}

export class World {
  readonly time = new Time();
  readonly random: Random;
  readonly store: Store;
  readonly clock: Clock | undefined;
  /** Dead ones too. */
  readonly servers: Server[] = [];
  readonly links: SimulatedLink[] = [];
  readonly troubles = new Set<Trouble>();
  readonly trace: string[] = [];
  /** What servers have logged as errors. Any that is left at the end fails the scenario. */
  readonly errors: string[] = [];
  /** How many times a server has loaded a pool. */
  loads = 0;
  /** Called as a commit leaves. What it returns is called once that is stored. */
  onCommit: ((token: string) => ((store: Store) => void) | undefined) | undefined;

  constructor({ seed, clock, fence }: SetUp) {
    // Neighbouring seeds would begin with the same choices.
    this.random = seededRandom(Math.imul(seed ^ (seed >>> 15), 0x85ebca6b)).fork();
    this.store = new Store(() => this.time.date, fence);
    this.clock = clock;
  }

  get listening() {
    return this.servers.filter((server) => server.isListening);
  }

  get awake() {
    return this.listening.filter(({ process }) => process.state === "running");
  }

  /** The server that holds the lead in the store. */
  get leading() {
    const { token } = this.store.look(KEYS);
    return this.listening.find(({ link }) => link.listeners.has(KEYS.channel(token ?? "")));
  }

  /** A server that cannot start is started again, as by a supervisor. */
  async addServer(heapLimit?: number): Promise<Server> {
    const server = new Server(this, `s${this.servers.length}`);
    this.servers.push(server);
    this.links.push(server.link);
    return server.start(heapLimit).then(
      () => server,
      () => this.time.sleep(500).then(() => this.addServer(heapLimit)),
    );
  }

  mishapOf(traffic: Traffic, server: string) {
    for (const trouble of this.troubles) {
      const mishap = trouble(traffic, server);
      if (mishap && traffic !== "other") this.note(`${server}'s ${traffic}: ${mishap}`);
      if (mishap) return mishap;
    }
    return undefined;
  }

  async troubleFor(ms: number, trouble: Trouble) {
    this.troubles.add(trouble);
    await this.time.sleep(ms);
    this.troubles.delete(trouble);
  }

  note(line: string) {
    this.trace.push(`${this.time.now.toFixed(2)} ${line}`);
  }

  log(server: string, level: string, message: string, fields: object) {
    const line = `${server} logs "${message}" ${JSON.stringify(fields)}`;
    this.note(line);
    if (level === "error") this.errors.push(line);
    if (message === "leading a pool") this.loads++;
  }
}

/** Plays a scenario in a new world. A failure comes with all that led to it. */
export async function simulate(setUp: SetUp, scenario: (world: World) => Promise<void>) {
  const world = new World(setUp);
  try {
    await world.time.run(async () => {
      for (let count = setUp.servers ?? 3; count > 0; count--) await world.addServer();
      await scenario(world);
      if (world.errors.length > 0) throw new Error(world.errors[0]);
    }, LONGEST_MS);
  } catch (cause) {
    throw new Failure(setUp.seed, world.trace, cause as Error);
  }
  return world;
}

export class Failure extends Error {
  readonly #trace: string[];

  constructor(seed: number, trace: string[], cause: Error) {
    super(`Seed ${seed}: ${cause.message}`, { cause });
    this.#trace = trace;
  }

  get trace() {
    return this.#trace;
  }
}
