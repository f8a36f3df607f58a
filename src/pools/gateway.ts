// One server's way to one pool: it leads the pool, or relays to whoever does, or finds out which.
import { Problem } from "../protocol/index.ts";
import { type Lead, storeUnavailable, unavailable } from "../store/link.ts";
import { FORMAT, PoolKeys } from "../store/pool/keys.ts";
import type { PoolList } from "../store/pool-list.ts";
import { challenge } from "./challenge.ts";
import { type Host, ignore, pause } from "./host.ts";
import type { Leader } from "./leading/leader.ts";
import { emptyLeader, resign, takeLead } from "./leading/term.ts";
import type { PoolSize } from "./memory.ts";
import { OwnRequest, OwnRequests } from "./own-request.ts";
import { Relay, type RelayOwner } from "./relaying/relay.ts";
import { defineOperation, LeadLost, type Request } from "./request.ts";

/** A request is given up once leaders have failed it for this long. */
const PERSIST_MS = 15_000;
const RETRY_MS = 250;
const OLDEST_FORMAT = 2;

const closeSession = defineOperation(
  "closeSession",
  (leader, { session, acknowledged }: Pick<LeadLost, "session" | "acknowledged">) =>
    leader.sessions.close(session, acknowledged),
);

export const wrongFormat = (pool: string, format: number): Problem =>
  new Problem(
    "store_unavailable",
    `The pool "${pool}" is stored in format ${format}, which this server does not know: upgrade Muster, or use the version that wrote it.`,
  );

export class Gateway implements PoolSize, RelayOwner {
  readonly name: string;
  readonly keys: PoolKeys;
  leader: Leader | undefined;
  /** The header, as last seen. */
  seen: Lead | undefined;
  /** How many requests are under way. */
  requests = 0;
  readonly madeAt = performance.now();
  readonly #host: Host;
  readonly #list: PoolList;
  readonly #setAside = new Set<string>();
  readonly #heard = new WeakMap<LeadLost, Promise<number>>();
  #relay: Relay | undefined;
  /** The token under which this server last led. Nobody need wait to see that it is gone. */
  #ownToken: string | undefined;
  #search: { done: Promise<void>; makesPool: boolean } | undefined;
  #challenging: Promise<void> | undefined;
  #isClosed = false;

  constructor(name: string, host: Host, list: PoolList) {
    this.name = name;
    this.keys = new PoolKeys(host.link.prefix, name);
    this.#host = host;
    this.#list = list;
  }

  get exists(): boolean {
    return this.leader !== undefined || this.seen?.format !== undefined;
  }

  /** Whether a request could leave at once. */
  get hasWay(): boolean {
    return (this.leader ?? this.#relay) !== undefined;
  }

  get storeBytes(): number {
    return this.leader?.storeBytes ?? this.seen?.storeBytes ?? 0;
  }

  get heapBytes(): number {
    return this.leader?.heapBytes ?? 0;
  }

  get isStaffed(): boolean {
    return (this.leader?.pool.fleet.liveCount ?? this.seen?.liveBots ?? 0) > 0;
  }

  /** Runs a request on the leader, and on the next one if that is lost and it is safe to. */
  async run(request: OwnRequest): Promise<unknown> {
    this.requests++;
    try {
      for (let failingSince; ;) {
        try {
          const way = this.leader ?? this.#relay ?? (await this.#find(request));
          return await way.perform(request);
        } catch (error) {
          if (!(error instanceof LeadLost) && !request.isWaiting) throw error;
          if (request.isWaiting) failingSince = undefined;
          if (performance.now() - (failingSince ??= performance.now()) > PERSIST_MS) throw storeUnavailable();
          await this.#recover(request, error);
        }
      }
    } finally {
      this.requests--;
      request.close();
    }
  }

  async look(): Promise<Lead> {
    const seen = await this.#host.link.look(this.keys).catch(unavailable);
    this.seen = seen;
    const { format = FORMAT } = seen;
    if (format > FORMAT || format < OLDEST_FORMAT) throw wrongFormat(this.name, format);
    return seen;
  }

  /** Takes the lead if nobody has it, or whoever has it is gone. `seen` is from just now. */
  watchOver(seen: Lead): Promise<void> {
    const relay = this.#relay;
    if (relay && relay.token !== seen.token) relay.endAfterLastAnswers();
    const isLed =
      this.leader ?? this.#search ?? (this.#relay && performance.now() - this.#relay.heardAt < 1000);
    return isLed ? Promise.resolve() : this.#challenge(seen);
  }

  doubt(relay: Relay): void {
    if (relay === this.#relay) this.#challenge().catch(() => relay.end(true));
  }

  onEnd(way: Leader | Relay): void {
    if (way === this.#relay) this.#relay = undefined;
    if (way !== this.leader) return;
    this.#ownToken = way.token;
    this.leader = undefined;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled([this.#search?.done, this.#challenging]);
    this.#relay?.flush();
    this.#relay?.end();
    this.#host.link.unsubscribe(this.#replyChannel);
    if (this.leader) await resign(this.leader).catch(ignore);
  }

  get #replyChannel(): string {
    return this.keys.channel(this.#host.id);
  }

  get #seat(): Parameters<typeof takeLead>[1] {
    return {
      host: this.#host,
      keys: this.keys,
      setAside: this.#setAside,
      onEnd: (leader) => this.onEnd(leader),
    };
  }

  /** Resolves if the request may be sent again. One that waits rides out an outage, for as long as it may wait. */
  async #recover(request: OwnRequest, error: unknown): Promise<void> {
    try {
      if (!(error instanceof LeadLost)) throw error;
      if (error.isStoreDown) throw storeUnavailable();
      // Asking about this one's own session in turn would go on for as long as leaders fail, with no deadline.
      if (request.operation === closeSession) return;
      const mayHaveRun = request.firstCommit <= (await this.#heardOf(error));
      if (mayHaveRun && !request.operation.isRepeatable(request.input as never)) throw storeUnavailable();
      request.isRepeat ||= mayHaveRun;
    } catch (failure) {
      const isOutage = failure instanceof Problem && failure.code === "store_unavailable";
      if (!isOutage || !request.isWaiting || request.waitMs === 0) throw failure;
      request.isRepeat = true;
      await pause(RETRY_MS);
    }
    request.firstCommit = Infinity;
    request.undo = undefined;
  }

  /** Also ends the session at its leader, so that no poll is parked twice. */
  #heardOf(lost: LeadLost): Promise<number> {
    let heard = this.#heard.get(lost);
    if (!heard) {
      const { session, acknowledged } = lost;
      heard = this.run(
        new OwnRequest(new OwnRequests(), closeSession, { session, acknowledged }, {}),
      ) as Promise<number>;
      this.#heard.set(lost, heard);
    }
    return heard;
  }

  async #find(request: OwnRequest): Promise<Leader | Relay> {
    const { operation, input } = request;
    for (let makesPool = false, isFresh = false; !this.#isClosed; isFresh = true) {
      // That a pool is missing counts only if it was seen after the request came.
      isFresh ||= !this.#search;
      const search = (this.#search ??= {
        makesPool,
        done: this.#connect(makesPool).finally(() => (this.#search = undefined)),
      });
      await search.done;
      const way = this.leader ?? this.#relay;
      if (way) return way;
      if (this.exists || !isFresh || makesPool) continue;
      const empty = emptyLeader(this.name, this.#seat);
      if (!operation.makesPool?.(input as never)) return empty;
      // A request that would be refused makes no pool.
      await empty.perform(trialOf(request));
      makesPool = true;
    }
    throw new Problem("shutting_down", "This server is shutting down: send the request again.");
  }

  /** One try at getting a leader or a relay. */
  async #connect(makesPool: boolean): Promise<void> {
    const { link } = this.#host;
    await this.#challenging?.catch(ignore);
    if (this.leader) return;
    const seen = await this.look();
    if (seen.format === undefined && !makesPool) return;
    if (seen.format === undefined) await this.#list.admit(this.name);
    if (seen.token === undefined || seen.token === this.#ownToken) return this.#lead(seen);
    // Whether that leader is there shows when it is first sent something.
    await link.subscribe(this.#replyChannel, (message) => this.#relay?.receive(message)).catch(unavailable);
    if (!this.leader && !this.#isClosed) this.#relay ??= new Relay(this.#host, this.keys, seen.token, this);
  }

  #challenge(known?: Lead): Promise<void> {
    const work = async (): Promise<void> => {
      const first = known ?? (await this.look());
      const mayBeThere =
        first.token !== this.#ownToken && first.token === (this.#relay?.token ?? first.token);
      const { seen, isVacant } = mayBeThere
        ? await challenge(this.#host.link, this.keys, first)
        : { seen: first, isVacant: first.token === undefined || first.token === this.#ownToken };
      try {
        if (isVacant && seen.format !== undefined && !this.leader) await this.#lead(seen);
      } finally {
        if (isVacant || this.#relay?.token !== seen.token) this.#relay?.endAfterLastAnswers();
      }
    };
    return (this.#challenging ??= work().finally(() => (this.#challenging = undefined)));
  }

  async #lead(seen: Lead): Promise<void> {
    const { memory, log } = this.#host;
    if (this.#isClosed) return;
    if (!memory.mayLead(seen.heapBytes)) {
      log.warn(
        { pool: this.name, bytes: seen.heapBytes },
        "has too little heap to lead a pool: raise --max-old-space-size",
      );
      throw new Problem(
        "overloaded",
        `This server has too little memory to lead the pool "${this.name}": try again shortly, or give it a larger heap with --max-old-space-size.`,
      );
    }
    const leader = await takeLead(this.name, this.#seat, seen).catch((error: unknown) => {
      log.debug({ pool: this.name, cause: String(error) }, "could not take the lead");
      throw storeUnavailable();
    });
    if (!leader || leader.lost) return;
    this.leader?.end();
    this.leader = leader;
    this.seen = { ...seen, format: FORMAT, token: leader.token, resting: undefined };
    this.#relay?.endAfterLastAnswers();
  }
}

function trialOf({ operation, input, bytes }: OwnRequest): Request {
  return {
    operation,
    input,
    bytes,
    isRepeat: false,
    gone: false,
    waitMs: 0,
    firstCommit: 0,
    undo: undefined,
    onWaiting: ignore,
  };
}
