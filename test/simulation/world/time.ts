// One event loop for every server and client, on a clock that jumps to the next event. Promises settle between
// events, so all that an event sets off belongs to its process, which can be frozen or killed alone.

const EPOCH_MS = Date.UTC(2030, 0, 1);
/** A power of two, as every simulated delay is a multiple of, so that sums are exact wherever they start. */
export const TURN_MS = 1 / 64;

export class Process {
  state: "running" | "frozen" | "dead" = "running";
  /** What fell due while it was frozen. */
  held: Event[] = [];
}

class Event {
  at = 0;
  isCanceled = false;
  readonly run: () => void;
  readonly process: Process | undefined;

  constructor(process: Process | undefined, run: () => void) {
    this.process = process;
    this.run = run;
  }

  unref() {
    return this;
  }
}

/** The servers share some modules' state, so the monotonic clock never goes back from one run to the next. */
const BETWEEN_RUNS_MS = 1_000_000;
let monotonicBase = BETWEEN_RUNS_MS;

const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

export class Time {
  now = 0;
  /** Latest first. */
  private readonly events: Event[] = [];
  private readonly immediates = new Set<Event>();
  private current: Process | undefined;

  get date() {
    return EPOCH_MS + Math.floor(this.now);
  }

  /** Without a process, it is the scenario's own. */
  after(ms: number, process: Process | undefined, run: () => void) {
    return this.schedule(new Event(process, run), ms);
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, undefined, resolve));
  }

  /** Runs work in a process, and brings its outcome back to the scenario. */
  within<Result>(process: Process, work: () => Result | Promise<Result>) {
    return new Promise<Result>((resolve, reject) => {
      this.after(0, process, () => {
        (async () => work())().then(
          (result) => this.after(0, undefined, () => resolve(result)),
          (error) => this.after(0, undefined, () => reject(error)),
        );
      });
    });
  }

  /** Node runs timers before it reads its sockets, but either may be first after a freeze. */
  thaw(process: Process, timersFirst: boolean) {
    if (process.state !== "frozen") return;
    process.state = "running";
    const held = process.held.splice(0);
    if (timersFirst)
      held.sort((left, right) => Number(right instanceof Timer) - Number(left instanceof Timer));
    // They go before anything that is due now, so that each connection stays in order.
    for (const event of held.reverse()) this.events.push(Object.assign(event, { at: this.now }));
  }

  /** Runs a scenario with the global timers and clocks replaced. */
  async run(scenario: () => Promise<void>, longestMs: number) {
    const restore = this.install();
    let outcome: { error?: unknown } | undefined;
    try {
      scenario().then(
        () => (outcome = {}),
        (error) => (outcome = { error }),
      );
      for (await promisesSettled(); !outcome; await promisesSettled()) {
        const event = this.next();
        if (!event || this.now > longestMs) throw new Error("The scenario is stuck.");
        this.current = event.process;
        event.run();
      }
      if ("error" in outcome) throw outcome.error;
    } finally {
      // One of these may be what resets a module's state.
      for (const event of [...this.immediates]) event.run();
      await promisesSettled();
      monotonicBase += Math.ceil(this.now) + BETWEEN_RUNS_MS;
      restore();
    }
  }

  private next() {
    for (let event; (event = this.events.pop());) {
      if (event.isCanceled || event.process?.state === "dead") continue;
      this.now = event.at;
      if (event.process?.state !== "frozen") return event;
      event.process.held.push(event);
    }
    return undefined;
  }

  private schedule(event: Event, ms: number) {
    const { events } = this;
    event.at = this.now + Math.ceil(Math.max(ms, 0) / TURN_MS) * TURN_MS;
    let place = events.length;
    for (; place > 0 && events[place - 1]!.at <= event.at; place--) events[place] = events[place - 1]!;
    events[place] = event;
    return event;
  }

  private install() {
    const cancel = (event?: Event) => void (event && (event.isCanceled = true));
    const fakes = {
      setTimeout: (run: () => void, ms = 1) => this.schedule(new Timer(this.current, run), Math.max(ms, 1)),
      setInterval: (run: () => void, ms: number) => {
        const timer: Event = new Timer(this.current, () => (this.schedule(timer, ms), run()));
        return this.schedule(timer, ms);
      },
      setImmediate: (run: () => void) => {
        const event: Event = this.after(TURN_MS, this.current, () => (this.immediates.delete(event), run()));
        this.immediates.add(event);
        return event;
      },
      clearTimeout: cancel,
      clearInterval: cancel,
    };
    const real = { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval };
    const [dateNow, performanceNow] = [Date.now, performance.now];
    Object.assign(globalThis, fakes);
    Date.now = () => this.date;
    performance.now = () => monotonicBase + this.now;
    return () => {
      Object.assign(globalThis, real);
      [Date.now, performance.now] = [dateNow, performanceNow];
    };
  }
}

class Timer extends Event {}
