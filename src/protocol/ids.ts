/** A task or a queue inside its pool. Users see the two joined, so routes by id need no pool. */
export interface Ref {
  pool: string;
  id: string;
}

/** The task that a lease is on, and the random part that only its bot knows. */
export interface LeaseRef extends Ref {
  secret: string;
}

const TASK_ID = /^([a-z0-9._-]{1,64})-([0-9a-f]{13})$/;
const QUEUE_ID = /^([a-z0-9._-]{1,64})-q([\w-]{16})$/;
const LEASE = /^([a-z0-9._-]{1,64})-([0-9a-f]{13})-([\w-]{20})$/;

export const formatTaskId = (pool: string, id: string): string => `${pool}-${id}`;
export const formatQueueId = (pool: string, hash: string): string => `${pool}-q${hash}`;
export const formatLease = (taskId: string, secret: string): string => `${taskId}-${secret}`;

function parseRef(pattern: RegExp, text: string): Ref | undefined {
  const parts = pattern.exec(text);
  return parts ? { pool: parts[1]!, id: parts[2]! } : undefined;
}

export const parseTaskId = (text: string): Ref | undefined => parseRef(TASK_ID, text.trim().toLowerCase());
export const parseQueueId = (text: string): Ref | undefined => parseRef(QUEUE_ID, text.trim());

export function parseLease(text: string): LeaseRef | undefined {
  const parts = LEASE.exec(text.trim());
  return parts ? { pool: parts[1]!, id: parts[2]!, secret: parts[3]! } : undefined;
}
