// An operation runs on a pool's leader. Any server may ask for it, so its input and output are plain JSON.
import type { Leader } from "./leading/leader.ts";

/** The HTTP client behind a request that may wait. Cheaper than an AbortSignal. */
export interface Caller {
  readonly gone: boolean;
  onGone(listener: () => void): void;
}

export interface Operation<Input = never, Output = unknown> {
  name: string;
  /** Whether running it twice does no harm. If not, it is sent again only when it is known not to have run. */
  isRepeatable(input: Input): boolean;
  /** Whether it makes a pool that does not exist. Others are answered as an empty pool would. */
  makesPool?(input: Input): boolean;
  run(leader: Leader, input: Input, request: Request): Output | Promise<Output>;
}

/** One run of an operation, as the leader sees it. */
export interface Request {
  readonly operation: Operation;
  readonly input: unknown;
  /** Of users' text in its input. */
  readonly bytes: number;
  /** It was sent before, and may have run. */
  readonly isRepeat: boolean;
  /** Nobody will read its answer. */
  readonly gone: boolean;
  /** How much longer it may wait. */
  readonly waitMs: number;
  /** The first commit that could hold what it changes. The leader sets it. */
  firstCommit: number;
  /** Set by an operation whose effect should not stand if its answer is lost. */
  undo: (() => void) | undefined;
  /**
   * Says that all it has done so far is stored, and that it now waits. `end` cuts the wait short. `patch` is
   * merged into its input, in case it has to be sent again.
   */
  onWaiting(end: () => void, patch: object | undefined): void;
}

const OPERATIONS = new Map<string, Operation>();

export const operationNamed = (name: string): Operation | undefined => OPERATIONS.get(name);

export function defineOperation<Input, Output>(
  name: string,
  run: Operation<Input, Output>["run"],
  traits: Partial<Pick<Operation<Input>, "isRepeatable" | "makesPool">> = {},
): Operation<Input, Output> {
  const operation = {
    name,
    run,
    isRepeatable: traits.isRepeatable ?? ((): boolean => true),
    makesPool: traits.makesPool,
  };
  OPERATIONS.set(name, operation);
  return operation;
}

/** The way by which a request reached its leader has closed. */
export class LeadLost extends Error {
  /** A leader's token, or the id of a relay. A later leader knows how far that had been heard. */
  readonly session: string;
  /** The last message that the relay got. */
  readonly acknowledged: number;
  /** Redis failed, so it is no use asking at once. */
  readonly isStoreDown: boolean;

  constructor(session: string, isStoreDown: boolean, acknowledged = 0) {
    super("The pool's leader has changed.");
    this.session = session;
    this.isStoreDown = isStoreDown;
    this.acknowledged = acknowledged;
  }
}
