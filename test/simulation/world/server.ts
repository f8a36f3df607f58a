// A real Scheduler in a simulated process.
import type { Logger } from "pino";
import { type Caller, Scheduler } from "../../../src/pools/index.ts";
import { SimulatedLink } from "./link.ts";
import { type Answer, answer } from "./routing.ts";
import { Process } from "./time.ts";
import type { World } from "./world.ts";

/** The connection broke, or its client hung up. */
export const NO_ANSWER: Answer = { status: 0, body: undefined };

export class Server {
  readonly name: string;
  readonly process = new Process();
  readonly link: SimulatedLink;
  scheduler!: Scheduler;
  /** Whether a load balancer would send it a request. It cannot tell that a server is frozen. */
  isListening = false;
  private readonly world: World;
  /** How to break each open connection. */
  private readonly connections = new Set<() => void>();

  constructor(world: World, name: string) {
    this.world = world;
    this.name = name;
    this.link = new SimulatedLink(world, name, this.process);
  }

  async start(heapLimit = 2 ** 32) {
    const { world, link, name } = this;
    const at = (level: string) => (fields: object, message: string) =>
      world.log(name, level, message, fields);
    const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") } as Logger;
    this.scheduler = await this.run(() => Scheduler.start({ link, log, clock: world.clock, heapLimit }));
    this.isListening = true;
  }

  run<Result>(work: () => Result | Promise<Result>) {
    return this.world.time.within(this.process, work);
  }

  send(method: string, path: string, body?: unknown, { signal }: { signal?: AbortSignal } = {}) {
    return this.serve((caller) => answer(this.scheduler, caller, method, path, body), signal);
  }

  /** Runs work as a request on a connection of its own. */
  serve(work: (caller: Caller) => Promise<Answer>, signal?: AbortSignal) {
    if (!this.isListening) return Promise.resolve(NO_ANSWER);
    const listeners: (() => void)[] = [];
    const caller = {
      gone: false,
      onGone: (listener: () => void) =>
        void (caller.gone ? queueMicrotask(listener) : listeners.push(listener)),
    };
    return new Promise<Answer>((resolve, reject) => {
      const reset = () => resolve(NO_ANSWER);
      const hangUp = () => {
        reset();
        void this.run(() => ((caller.gone = true), listeners.forEach((listener) => listener())));
      };
      this.connections.add(reset);
      signal?.addEventListener("abort", hangUp);
      this.run(() => work(caller))
        .finally(() => (this.connections.delete(reset), signal?.removeEventListener("abort", hangUp)))
        .then(resolve, reject);
    });
  }

  crash() {
    this.world.note(`${this.name} crashes`);
    this.exit();
  }

  async freeze(ms: number) {
    const { time, random } = this.world;
    if (this.process.state !== "running") return;
    this.world.note(`${this.name} freezes for ${ms} ms`);
    this.process.state = "frozen";
    await time.sleep(ms);
    time.thaw(this.process, random.chance(0.7));
  }

  /** In the order of src/server/start.ts. */
  async stop() {
    this.world.note(`${this.name} stops`);
    this.isListening = false;
    await this.run(() => this.scheduler.stopWaiting());
    while (this.connections.size > 0) await this.world.time.sleep(2);
    await this.run(() => this.scheduler.close());
    this.world.note(`${this.name} has stopped`);
    this.exit();
  }

  private exit() {
    this.isListening = false;
    this.process.state = "dead";
    this.link.close();
    for (const reset of this.connections) reset();
    this.connections.clear();
  }
}
