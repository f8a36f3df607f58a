// The operations that have yet to go to the engine, in the order that they will.
import type { Operation } from "./operation.ts";

export interface Batch {
  writes: Operation[];
  reads: Operation[];
}

const MOST_WEIGHT = 1000;
const MOST_BYTES = 2_000_000;
const MOST_READS = 200;

export class Waiting {
  /** Of all the writes. */
  weight = 0;
  /** Left over from an earlier call, urgent, other. */
  readonly #writes: [Operation[], Operation[], Operation[]] = [[], [], []];
  #reads: Operation[] = [];

  get isEmpty(): boolean {
    return this.#reads.length === 0 && this.#writes.every((queue) => queue.length === 0);
  }

  addWrite(operation: Operation, urgent = false): void {
    this.weight += operation.weight;
    this.#writes[urgent ? 1 : 2].push(operation);
  }

  addRead(operation: Operation): void {
    this.#reads.push(operation);
  }

  /** As much as fits one call. */
  take(): Batch {
    let writes: Operation[] = [];
    let weight = 0;
    let bytes = 0;
    for (const queue of this.#writes) {
      let count = 0;
      for (; count < queue.length && weight < MOST_WEIGHT && bytes < MOST_BYTES; count++) {
        weight += queue[count]!.weight;
        bytes += queue[count]!.bytes;
      }
      if (count > 0) writes = writes.concat(queue.splice(0, count));
    }
    this.weight -= weight;
    return { writes, reads: this.#reads.splice(0, MOST_READS) };
  }

  takeAll(): Operation[] {
    this.weight = 0;
    return [...this.#writes, this.#reads].flatMap((queue) => queue.splice(0));
  }

  putBack({ writes, reads }: Batch): void {
    for (const { weight } of writes) this.weight += weight;
    if (writes.length > 0) this.#writes[0] = writes.concat(this.#writes[0]);
    if (reads.length > 0) this.#reads = reads.concat(this.#reads);
  }
}
