export interface CallFacts {
  /** From sending the call to its reply. */
  secs: number;
  operations: number;
  claims: number;
  lanesExamined: number;
  timerLateSecs?: number;
}

/** Hears of what this server does, for metrics. It is on the hot path. */
export interface Observer {
  call(pool: string, facts: CallFacts): void;
  started(pool: string, queuedSecs: number): void;
  finished(pool: string, runSecs: number): void;
  /** From a parked poll's being chosen to its having a task. */
  dispatched(pool: string, delaySecs: number): void;
}
