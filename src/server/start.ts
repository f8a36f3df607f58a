import { once } from "node:events";
import { type AddressInfo, isIPv6 } from "node:net";
import { type FileSettings, FileStore } from "../files/file-store.ts";
import { namedManifests, Scheduler } from "../pools/index.ts";
import { FileCatalog } from "../store/file-catalog.ts";
import { RedisLink } from "../store/redis-link.ts";
import { type AccessOptions, startAccess } from "./access-services.ts";
import { buildApp, type Tls } from "./app.ts";
import { drainerOf } from "./draining.ts";
import { Load, type LoadLimits } from "./load.ts";
import { Metrics } from "./metrics/index.ts";

export interface ServerOptions extends AccessOptions {
  port: number;
  host: string;
  tls?: Tls;
  /** For tests, in place of the size of Node's heap. */
  heapLimit?: number;
  limits?: Partial<LoadLimits>;
  files: FileSettings;
  /** The folder that has the admin token, if one has. */
  dataDir?: string;
}

export interface RunningServer {
  url: string;
  scheduler: Scheduler;
  files: FileStore;
  /** Answers parked polls and lets other requests end. Redis is left open for the caller to close. */
  close(): Promise<void>;
}

/** A whole fleet reconnects at once after a restart. */
const CONNECTION_BACKLOG = 8192;

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { port, host, redis, prefix, log, clock, tls, heapLimit, dataDir } = options;
  const scheduler = await Scheduler.start({ link: new RedisLink(redis, prefix), log, clock, heapLimit });
  const access = startAccess(options);
  const load = new Load(scheduler, options.limits);
  const metrics = new Metrics(scheduler, load);
  const files = new FileStore({
    ...options.files,
    catalog: new FileCatalog(redis, prefix),
    log,
    namedManifests: (pool) => namedManifests(scheduler, pool),
  });
  const app = await buildApp(
    { scheduler, redis, files, ...access.services, load, metrics, log, dataDir },
    tls,
  );
  const drain = drainerOf(app.server);

  async function shutDown(): Promise<void> {
    load.closing = true;
    scheduler.stopWaiting();
    await drain();
    await app.close();
    access.close();
    await files.close();
    await scheduler.close();
  }

  try {
    // Not app.listen(), which opens a second server for "localhost" that would never be drained.
    await app.ready();
    await once(app.server.listen({ port, host, backlog: CONNECTION_BACKLOG }), "listening");
  } catch (error) {
    await shutDown();
    throw error;
  }

  const bound = app.server.address() as AddressInfo;
  let closed: Promise<void> | undefined;
  return {
    url: `${tls ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}:${bound.port}`,
    scheduler,
    files,
    close: () => (closed ??= shutDown()),
  };
}
