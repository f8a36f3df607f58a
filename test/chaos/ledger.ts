export interface StoredTask {
  state: string;
  payload: unknown;
  result: { lease: string } | null;
}

/** What the clients were told, to be held against what the store has at the end. */
export class Ledger {
  /** Each acknowledged task's id, by the idempotency key that is also its payload. */
  readonly submitted = new Map<string, string>();
  /** The lease whose result was accepted, by task id. */
  readonly accepted = new Map<string, string>();
  readonly violations: string[] = [];
  readonly counts = { repeatedRequests: 0, refusedResults: 0, laterAttempts: 0 };

  noteSubmit(key: string, id: string) {
    const earlier = this.submitted.get(key) ?? id;
    if (earlier !== id) this.violations.push(`${key} was acknowledged as both ${earlier} and ${id}`);
    this.submitted.set(key, id);
  }

  noteFinish({ id, lease }: { id: string; lease: string }, isAccepted: boolean) {
    const earlier = this.accepted.get(id);
    if (!isAccepted) {
      this.counts.refusedResults++;
      if (earlier === lease) this.violations.push(`${id} refused a repeat of its accepted result`);
      return;
    }
    if (earlier && earlier !== lease) this.violations.push(`${id} had two results accepted`);
    this.accepted.set(id, lease);
  }

  /** `stored` is undefined for a task that the store does not have. */
  check(key: string, id: string, stored: StoredTask | undefined) {
    if (!stored) this.violations.push(`${id} was acknowledged and is lost`);
    else if (stored.payload !== key) this.violations.push(`${id} has another task's payload`);
    else if (stored.state !== "succeeded") this.violations.push(`${id} ended as ${stored.state}`);
    else if (stored.result?.lease !== this.accepted.get(id))
      this.violations.push(`${id} has a result other than the accepted one`);
  }
}
