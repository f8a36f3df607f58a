/** The layout of all that is stored of a pool. */
export const FORMAT = 3;

/** How many entries each log keeps at least. */
export const LOG_LENGTHS = { events: 30_000, history: 1000, dryRuns: 1000, minutes: 1440 };
export type LogName = keyof typeof LOG_LENGTHS;

/** A pool's keys and channels. The braces put them all in one Cluster slot. */
export class PoolKeys {
  /** A hash: the format, who leads, the number of the last commit, the totals and the settings. */
  readonly header: string;
  /** Hashes by task: what was asked for, what has happened to an unfinished one, and how one ended. */
  readonly requests: string;
  readonly progress: string;
  readonly endings: string;
  /** A hash of long payloads, results and requests. */
  readonly texts: string;
  /** Hashes of small records: those that a leader loads, and those that it reads when it needs one. */
  readonly records: string;
  readonly archive: string;
  /** A list of the ended tasks, oldest first. */
  readonly ended: string;
  /** A sorted set of the ended tasks that have output, in the order that they are to lose it. */
  readonly expendable: string;
  /** A hash of webhook notices, and a sorted set of when each is due. */
  readonly notices: string;
  readonly outbox: string;
  /** A sorted set of the manifests that tasks name, each as its hash and the task. */
  readonly manifests: string;

  constructor(prefix: string, pool: string) {
    const header = (this.header = `${prefix}:{${pool}}:pool`);
    this.requests = `${header}:requests`;
    this.progress = `${header}:progress`;
    this.endings = `${header}:endings`;
    this.texts = `${header}:texts`;
    this.records = `${header}:records`;
    this.archive = `${header}:archive`;
    this.ended = `${header}:ended`;
    this.expendable = `${header}:expendable`;
    this.notices = `${header}:webhooks`;
    this.outbox = `${header}:outbox`;
    this.manifests = `${header}:manifests`;
  }

  /** Those that a pool has one of. The others go with its tasks. */
  get single(): string[] {
    const logs = Object.keys(LOG_LENGTHS).map((name) => this.log(name as LogName));
    return [...(Object.values(this) as string[]), ...logs];
  }

  /** A sorted set of the queued tasks with one hash of needs, by their queue numbers. */
  queue(hash: string): string {
    return `${this.header}:queue:${hash}`;
  }

  /** A set of the marks of a page's ended tasks. */
  marks(page: string): string {
    return `${this.header}:page:${page}`;
  }

  output(task: string, attempt: number): string {
    return `${this.header}:output:${task}:${attempt}`;
  }

  /** A list of the tasks that depended on one that did not succeed. */
  dependents(task: string): string {
    return `${this.header}:dependents:${task}`;
  }

  /** A stream. Each entry holds what one commit added, and its id counts all up to the last of those. */
  log(name: LogName): string {
    return `${this.header}:log:${name}`;
  }

  /** Where a leader listens, by its token; or a server that relays, by its id. */
  channel(listener: string): string {
    return `${this.header}:to:${listener}`;
  }
}
