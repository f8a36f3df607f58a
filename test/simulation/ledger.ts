// What clients were told, and the promises that this must keep.
import { fail } from "node:assert";
import type { Fault } from "./faults.ts";
import type { Answer } from "./world/routing.ts";
import type { World } from "./world/world.ts";

/** From when a request was first sent to when it was answered. */
export interface Span {
  from: number;
  to: number;
}

export interface Lease extends Span {
  task: string;
  lease: string;
  /** It is certain to be valid until then, unless its bot gives it up or its task is canceled. */
  validUntil: number;
  /** What has been acknowledged of its output. */
  output: string;
}

/** How long a fault's effects may outlast it: a late command, or a session whose end is noticed by silence. */
const AFTERMATH_MS = 3500;

const overlap = (left: Span, right: Span) => left.from <= right.to && right.from <= left.to;

export class Ledger {
  /** The spans that restores took back, and those in which a request may fail. */
  private readonly undone: Span[] = [];
  private readonly excuses: Span[] = [];
  private readonly names = new Map<string, string>();
  private readonly submits: (Span & { id: string; name: string })[] = [];
  private readonly leases = new Map<string, Lease>();
  private readonly results: (Span & { id: string; result: string; output: string })[] = [];
  private readonly cancels = new Set<string>();
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  private get now() {
    return this.world.time.now;
  }

  private stands(span: Span) {
    return !this.undone.some((undone) => overlap(undone, span));
  }

  async during({ fails }: Pick<Fault, "fails">, strike: () => Promise<unknown>) {
    const excuse = { from: this.now, to: fails === "any" ? Infinity : this.now };
    if (fails !== "none") this.excuses.push(excuse);
    await strike();
    if (fails === "any") excuse.to = this.now + AFTERMATH_MS;
  }

  /** An answer may still be on its way as the store goes back. */
  restored(toMs: number) {
    this.undone.push({ from: toMs, to: this.now });
  }

  answered(request: string, from: number, { status, body }: Answer) {
    if (status >= 500 && !this.excuses.some((excuse) => overlap(excuse, { from, to: this.now })))
      fail(`${request}, sent at ${from}, got ${status} ${body.code} though no fault had struck it`);
  }

  submitted(name: string, id: string, from: number) {
    if ((this.names.get(id) ?? name) !== name)
      fail(`${id} was given to ${this.names.get(id)} and to ${name}`);
    this.names.set(id, name);
    this.submits.push({ id, name, from, to: this.now });
  }

  /** An acknowledged task can be read through any server. */
  missing(id: string) {
    if (this.submits.some((submit) => submit.id === id && this.stands(submit))) fail(`${id} is lost`);
  }

  canceling(id: string) {
    this.cancels.add(id);
  }

  /** A restore may revive a lease that has ended, so nothing is promised of one that it could have touched. */
  private isValid(held: Lease) {
    return held.validUntil > this.now && this.stands({ from: held.from, to: this.now });
  }

  leased(task: string, lease: string, from: number, leaseMs: number) {
    const held = { task, lease, from, to: this.now, validUntil: from + leaseMs, output: "" };
    const rival = [...this.leases.values()].find((other) => other.task === task && this.isValid(other));
    if (rival && this.isValid(held)) fail(`${task} has two valid leases: ${rival.lease} and ${lease}`);
    this.leases.set(lease, held);
    return held;
  }

  refused(held: Lease) {
    if (this.isValid(held)) fail(`the lease ${held.lease} was lost before its time`);
  }

  accepted({ task, lease, output, from }: Lease) {
    this.results.push({ id: task, result: lease, output, from, to: this.now });
  }

  /** `tasks` are all that the pool has, and have ended. */
  close(tasks: Answer["body"][]) {
    const byId = new Map(tasks.map((task) => [task.id, task]));
    for (const { id, name, state } of tasks) {
      if (tasks.some((other) => other.name === name && other.id !== id)) fail(`${name} was submitted twice`);
      if (state === "succeeded" || state === "canceled") this.submitted(name, id, 0);
      else fail(`${name} is ${state}`);
    }
    for (const { id } of this.submits) if (!byId.has(id)) this.missing(id);
    for (const { id, result, output } of this.results.filter((each) => this.stands(each))) {
      const task = byId.get(id);
      if (task?.result !== result)
        fail(`the result of ${id} is ${task?.result}, though ${result} was accepted`);
      if (task.output !== output) fail(`the output of ${id} is "${task.output}", not "${output}"`);
      if (task.state !== "succeeded" && !this.cancels.has(id)) fail(`${id} passed, but is ${task.state}`);
    }
  }
}
