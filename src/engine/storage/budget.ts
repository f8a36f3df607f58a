// Redis serves nobody else during a call, so a call does a bounded amount of work.
// One unit is about what it takes to move one task from a state to the next.

const TO_BEGIN = 500;
const TO_CONTINUE = 1500;
const BYTES_PER_UNIT = 4096;

let spent = 0;

export function spend(units: number): void {
  spent += units;
}

export function spendBytes(bytes: number): void {
  spent += bytes / BYTES_PER_UNIT;
}

/** Whether the call may begin another operation, or another step of work that can wait. */
export function mayBegin(): boolean {
  return spent < TO_BEGIN;
}

/** Whether an operation whose caller is waiting for all of it may go on. */
export function mayContinue(): boolean {
  return spent < TO_CONTINUE;
}
