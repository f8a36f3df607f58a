// The leader's side of relaying. Each commit records how far each session has been heard, so that after any
// failure its server can learn which of its requests certainly did not run.
import { MINUTE_MS } from "../../core/units.ts";
import { Problem } from "../../protocol/index.ts";
import type { Leader } from "../leading/leader.ts";
import { type Operation, operationNamed, type Request } from "../request.ts";
import { type FromLeader, KNOCK, type Message, Outbox, serverOf, type ToLeader } from "./messages.ts";

/** A server with requests out sends a ping at least twice a second. */
const SILENT_AFTER_MS = 3000;
/** Far longer than any request goes on asking. */
const REMEMBERED_MS = 10 * MINUTE_MS;
const HEARD = "heard ";

class RelayedRequest implements Request {
  readonly operation: Operation;
  readonly input: unknown;
  readonly bytes: number;
  readonly isRepeat: boolean;
  gone = false;
  firstCommit = 0;
  undo: (() => void) | undefined = undefined;
  #waitsUntil: number;
  #end: (() => void) | undefined;
  readonly #tell: (patch: object | null) => void;

  constructor(
    [, , name, input, bytes, waitMs, isRepeat]: ToLeader & { 0: "run" },
    tell: (patch: object | null) => void,
  ) {
    this.operation = operationNamed(name)!;
    this.input = input;
    this.bytes = bytes;
    this.isRepeat = isRepeat;
    this.#waitsUntil = waitMs > 0 ? performance.now() + waitMs : 0;
    this.#tell = tell;
  }

  get waitMs(): number {
    return this.#waitsUntil === 0 ? 0 : Math.max(Math.ceil(this.#waitsUntil - performance.now()), 0);
  }

  onWaiting(end: () => void, patch: object | undefined): void {
    if (this.#waitsUntil === 0) return end();
    this.#end = end;
    Object.assign(this.input as object, patch);
    this.#tell(patch ?? null);
  }

  stop(isGone: boolean): void {
    this.gone ||= isGone;
    this.#waitsUntil = 0;
    this.#end?.();
  }
}

class Session {
  readonly outbox: Outbox<FromLeader>;
  readonly running = new Map<number, RelayedRequest>();
  /** Answers whose effect must be undone if they turn out not to have arrived. */
  readonly unacknowledged = new Map<number, { message: number; undo: () => void }>();
  heardAt = performance.now();
  /** The first of its messages that found no receiver. */
  unheardFrom = Infinity;
  isOver = false;

  constructor(outbox: (session: Session) => Outbox<FromLeader>) {
    this.outbox = outbox(this);
  }

  get silentMs(): number {
    return performance.now() - this.heardAt;
  }

  /**
   * A count of no receivers does not prove that a message was lost, and a server that is only frozen may yet pass
   * it on. So its answers are undone only if that server still has no subscription after a long silence.
   */
  onSent(receivers: number | undefined, message: number): void {
    if (receivers === 0) this.unheardFrom = Math.min(this.unheardFrom, message);
    if (receivers === 0 && !this.isOver) return this.endAndSaySo();
    if (receivers === undefined || this.silentMs < SILENT_AFTER_MS) return;
    if (receivers === 0) this.undoFrom(this.unheardFrom);
    this.unheardFrom = Infinity;
  }

  /** Its polls stop waiting. Its server, if that is still there, sends them again. */
  end(): void {
    this.isOver = true;
    for (const request of this.running.values()) request.stop(true);
    this.running.clear();
  }

  endAndSaySo(): void {
    this.end();
    this.outbox.add(["end"]);
    this.outbox.flush();
  }

  undoFrom(message: number): void {
    for (const [id, answer] of this.unacknowledged) {
      if (answer.message < message) continue;
      this.unacknowledged.delete(id);
      answer.undo();
    }
  }
}

export class Sessions {
  readonly #leader: Leader;
  readonly #sessions = new Map<string, Session>();
  /** How far sessions had been heard that this leader does not serve, and when. They are not listened to again. */
  readonly #past = new Map<string, { number: number; at: number }>();
  readonly #unsaved = new Set<string>();
  #isListening = true;
  #beats = 0;

  constructor(leader: Leader) {
    this.#leader = leader;
  }

  restore(header: Record<string, string>): void {
    for (const [field, value] of Object.entries(header)) {
      if (!field.startsWith(HEARD)) continue;
      const [number, at] = value.split(" ").map(Number);
      this.#past.set(field.slice(HEARD.length), { number: number!, at: at! });
    }
  }

  receive(text: string): void {
    const leader = this.#leader;
    if (leader.lost) return;
    if (text === KNOCK) return leader.writeHeader("beat", `${leader.token} ${++this.#beats}`);
    const [id, number, acknowledged, items] = JSON.parse(text) as Message<ToLeader>;
    if (items[0]?.[0] === "end") return void this.close(id, acknowledged);
    const session = this.#sessions.get(id) ?? this.#open(id);
    const { outbox, unacknowledged } = session;
    session.heardAt = performance.now();
    if (!this.#isListening || number <= outbox.received) return;
    if (session.isOver || number > outbox.received + 1) return session.endAndSaySo();
    outbox.received = number;
    this.#unsaved.add(id);
    if (items.length === 0) outbox.add();
    for (const item of items) {
      if (item[0] === "run") this.#run(session, item);
      else if (item[0] !== "end") session.running.get(item[1])?.stop(item[0] === "gone");
      if (item[0] === "gone") unacknowledged.get(item[1])?.undo();
    }
    for (const [answered, { message }] of unacknowledged) {
      if (message > acknowledged) break;
      unacknowledged.delete(answered);
    }
  }

  /**
   * For a server whose session with this leader or an earlier one has broken. Returns the last of its messages, or
   * of its own commits as a leader, that may have had any effect.
   */
  close(id: string, acknowledged: number): number {
    const session = this.#sessions.get(id) ?? this.#open(id);
    session.end();
    session.undoFrom(acknowledged + 1);
    session.unacknowledged.clear();
    return session.outbox.received;
  }

  /** Header fields, with their values, for the next commit. */
  takeHeard(): string[] {
    if (this.#unsaved.size === 0) return [];
    const { real } = this.#leader.time;
    const fields = [...this.#unsaved].flatMap((id) => [
      HEARD + id,
      `${this.#sessions.get(id)!.outbox.received} ${real}`,
    ]);
    this.#unsaved.clear();
    return fields;
  }

  /** The same for this server's own requests, as it gives up the lead. Any that has begun may have run. */
  heardOfOwnRequests(): string[] {
    const { token, commits, time } = this.#leader;
    return [HEARD + token, `${commits.number + 1} ${time.real}`];
  }

  /** Ends the sessions of servers that have gone, and forgets those that nobody will ask about again. */
  sweep(): void {
    const leader = this.#leader;
    const { real, isOutage } = leader.time;
    for (const [id, session] of this.#sessions) {
      const { silentMs, running, unheardFrom } = session;
      if (silentMs < SILENT_AFTER_MS || isOutage) continue;
      if (running.size > 0 || unheardFrom < Infinity) session.endAndSaySo();
      if (silentMs < REMEMBERED_MS) continue;
      this.#sessions.delete(id);
      this.#unsaved.delete(id);
      this.#past.set(id, { number: session.outbox.received, at: 0 });
    }
    for (const [id, { at }] of this.#past) {
      if (at + REMEMBERED_MS > real) continue;
      this.#past.delete(id);
      leader.write(["HDEL", leader.keys.header, HEARD + id]);
    }
  }

  stopListening(): void {
    this.#isListening = false;
  }

  async sendAnswers(): Promise<void> {
    await Promise.all([...this.#sessions.values()].map(({ outbox }) => outbox.flushed()));
  }

  endAll(): void {
    for (const session of this.#sessions.values()) if (!session.isOver) session.endAndSaySo();
  }

  #open(id: string): Session {
    const { host, keys } = this.#leader;
    const session = new Session(
      (own) =>
        new Outbox(host.link, keys.channel(serverOf(id)), id, (receivers, number) =>
          own.onSent(receivers, number),
        ),
    );
    const past = this.#past.get(id);
    if (past) [session.isOver, session.outbox.received] = [true, past.number];
    this.#sessions.set(id, session);
    return session;
  }

  #run(session: Session, item: ToLeader & { 0: "run" }): void {
    const leader = this.#leader;
    const { outbox, running, unacknowledged } = session;
    const [, id, name] = item;
    const request = new RelayedRequest(item, (patch) => outbox.add(["waiting", id, patch]));
    const answer = (reply: FromLeader): void => {
      if (!running.delete(id)) return;
      const message = outbox.add(reply);
      if (request.undo && !request.gone) unacknowledged.set(id, { message, undo: request.undo });
    };
    const refuse = (error: unknown): void => {
      if (error === leader.lost) return;
      if (error instanceof Problem) return answer(["refused", id, error.code, error.detail]);
      leader.host.log.error(
        { operation: name, stack: (error as Error).stack },
        "a request failed unexpectedly",
      );
      answer([
        "refused",
        id,
        "internal_error",
        "The server failed unexpectedly; the log of the pool's leader has the cause.",
      ]);
    };
    running.set(id, request);
    if (request.operation) leader.perform(request).then((output) => answer(["done", id, output]), refuse);
    else
      refuse(
        new Problem(
          "store_unavailable",
          "The pool's leader is an older version, which cannot do this: finish the upgrade.",
        ),
      );
  }
}
