// One server's three connections to the simulated Redis. Each keeps its order, as TCP does, whatever goes wrong.
import type { Command, Lead, Link } from "../../../src/store/link.ts";
import type { PoolKeys } from "../../../src/store/pool/keys.ts";
import type { Store } from "./store.ts";
import type { Process } from "./time.ts";
import type { World } from "./world.ts";

export type Mishap =
  /** To a command. One that is `late` fails first and runs afterwards. One that is `repeated` is resent by ioredis. */
  | "lost"
  | "reply lost"
  | "late"
  | "repeated"
  | "slow"
  /** To a message. One that is `uncounted` arrives, though Redis counts no receiver. */
  | "dropped"
  | "unheard"
  | "uncounted"
  | "delayed"
  | "unreplicated";

export type Traffic = "commit" | "read" | "lead" | "confirm" | "publish" | "other";

/** Says what becomes of one command. */
export type Trouble = (traffic: Traffic, server: string) => Mishap | undefined;

/** One way along a connection. */
class Wire {
  private freeAt = 0;

  /** How long something sent now takes, behind all that was sent before. */
  delay(now: number, ms: number) {
    return (this.freeAt = Math.max(this.freeAt, now + ms)) - now;
  }
}

const connection = () => ({ out: new Wire(), back: new Wire() });
const failure = () => new Error("The simulated connection failed.");

export class SimulatedLink implements Link {
  readonly prefix = "muster";
  /** A demoted primary that this server has yet to give up. It has no replicas and no other clients. */
  stale: Store | undefined;
  readonly listeners = new Map<string, (message: string) => void>();
  private readonly writer = connection();
  private readonly reader = connection();
  private readonly subscriber = connection();
  private written = { epoch: 0, length: 0 };
  private readonly world: World;
  private readonly name: string;
  private readonly process: Process;

  constructor(world: World, name: string, process: Process) {
    this.world = world;
    this.name = name;
    this.process = process;
  }

  private get store() {
    return this.stale ?? this.world.store;
  }

  look(keys: PoolKeys) {
    return this.exchange(this.reader, "other", () => this.store.look(keys));
  }

  takeLead(keys: PoolKeys, token: string, seen: Lead) {
    return this.exchange(this.writer, "lead", () => this.noted(this.store.takeLead(keys, token, seen)));
  }

  call(keys: PoolKeys, token: string, commit: number, writes: Command[], reads: Command[]) {
    const onStored = writes.length > 0 ? this.world.onCommit?.(token) : undefined;
    return this.exchange(this.writer, writes.length > 0 ? "commit" : "read", () => {
      const answer = this.noted(this.store.call(keys, token, commit, writes, reads));
      if (answer) onStored?.(this.store);
      return answer;
    });
  }

  async confirm() {
    const { epoch, length } = this.written;
    const isConfirmed = await this.exchange(this.writer, "confirm", (mishap) => {
      if (mishap === "unreplicated" || this.stale || epoch !== this.store.epoch) return false;
      this.store.confirmed = Math.max(this.store.confirmed, length);
      return true;
    });
    if (!isConfirmed) throw failure();
  }

  publish(channel: string, message: string) {
    return this.exchange(this.reader, "publish", (mishap) => {
      const receiver = this.world.links.find(
        (link) => link.listeners.has(channel) && link.store === this.store,
      );
      if (mishap !== "dropped" && mishap !== "unheard")
        receiver?.deliver(channel, message, mishap === "delayed");
      return receiver && mishap !== "unheard" && mishap !== "uncounted" ? 1 : 0;
    });
  }

  subscribe(channel: string, listener: (message: string) => void) {
    return this.exchange(this.subscriber, "other", () => {
      if (this.process.state !== "dead") this.listeners.set(channel, listener);
    });
  }

  unsubscribe(channel: string) {
    this.listeners.delete(channel);
  }

  send(...command: string[]) {
    return this.exchange(this.reader, "other", () => this.store.send(command));
  }

  readBytes(key: string, position: number, length: number) {
    return this.exchange(this.reader, "other", () =>
      this.store.data.bytes(key).subarray(position, position + length),
    );
  }

  nodeOf() {
    return "";
  }

  memory() {
    return this.exchange(this.reader, "other", () => ({ used: 0, ceiling: undefined }));
  }

  close() {
    this.listeners.clear();
  }

  /** WAIT answers for all that its connection has written. */
  private noted<Reply>(reply: Reply) {
    const { epoch, journal } = this.store;
    this.written = { epoch, length: journal.length };
    return reply;
  }

  private deliver(channel: string, message: string, isDelayed: boolean) {
    const { time, random } = this.world;
    if (this.world.mishapOf("other", this.name) === "lost") return;
    const ms = this.subscriber.back.delay(time.now, isDelayed ? random.between(20, 700) : this.latency());
    time.after(ms, this.process, () => this.listeners.get(channel)?.(message));
  }

  private latency() {
    return this.world.random.between(1, 24) / 32;
  }

  private exchange<Reply>(
    { out, back }: ReturnType<typeof connection>,
    traffic: Traffic,
    run: (mishap: Mishap | undefined) => Reply,
  ) {
    const { time, random } = this.world;
    const mishap = this.world.mishapOf(traffic, this.name);
    const stall = () => random.between(5, 400);
    return new Promise<Reply>((resolve, reject) => {
      const answer = (ms: number, settle: () => void) =>
        time.after(back.delay(time.now, ms), this.process, settle);
      const fail = () => reject(failure());
      const arrive = () => {
        if (mishap === "lost") return answer(stall(), fail);
        const reply = run(mishap);
        if (mishap === "reply lost") answer(stall(), fail);
        else answer(mishap === "unreplicated" ? 1000 : this.latency(), () => resolve(reply));
      };
      if (mishap === "late") {
        answer(stall(), fail);
        return void time.after(400 + 5 * stall(), undefined, () => run(mishap));
      }
      if (mishap === "repeated")
        time.after(out.delay(time.now, this.latency()), undefined, () => run(mishap));
      time.after(
        out.delay(time.now, mishap === "slow" || mishap === "repeated" ? stall() : this.latency()),
        undefined,
        arrive,
      );
    });
  }
}
