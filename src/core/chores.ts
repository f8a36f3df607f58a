// Work that an operation leaves behind it, such as telling dependents. None of it is stored: a load finds it
// again from the records.

export interface Chore {
  subject: string;
  run(): void;
}

/** First in, first out. */
class Line {
  #chores: Chore[] = [];
  #next = 0;

  get isEmpty(): boolean {
    return this.#next === this.#chores.length;
  }

  add(subject: string, run: () => void): void {
    this.#chores.push({ subject, run });
  }

  take(): Chore | undefined {
    if (this.isEmpty) return undefined;
    const chore = this.#chores[this.#next++];
    if (this.#next * 2 >= this.#chores.length)
      [this.#chores, this.#next] = [this.#chores.slice(this.#next), 0];
    return chore;
  }
}

export class Chores {
  readonly soon = new Line();
  /** For questions about the fleet, which are put once all else has settled. */
  readonly last = new Line();
  /** Each needs an ended task. The leader reads that into the archive, and then runs it. */
  afterReading: (Chore & { task: string })[] = [];
}
