import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createSecureContext } from "node:tls";
import { destination, pino } from "pino";
import { openStore } from "../../files/open-store.ts";
import { startServer } from "../../server/start.ts";
import { connectRedis } from "../../store/connection.ts";
import { startPrivateRedis } from "../../store/private-redis.ts";
import { type AdminToken, loadAdminToken, publishAddress } from "../connecting/data-dir.ts";
import { print } from "../printing/terminal.ts";

export interface ServeOptions {
  port: number;
  host: string;
  redis?: string;
  prefix: string;
  dataDir: string;
  files?: string;
  filesMax?: number;
  minReplicas?: number;
  allowVolatileRedis: boolean;
  tlsCert?: string;
  tlsKey?: string;
  logLevel: string;
}

function readTls({ tlsCert, tlsKey }: ServeOptions): { cert: string; key: string } | undefined {
  if (!tlsCert || !tlsKey) return undefined;
  try {
    const tls = { cert: readFileSync(tlsCert, "utf8"), key: readFileSync(tlsKey, "utf8") };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    const cause = (error as Error).message;
    throw new Error(`--tls-cert and --tls-key must be a PEM certificate and its key (${cause}).`, {
      cause: error,
    });
  }
}

function explainListenFailure(error: NodeJS.ErrnoException, { host, port }: ServeOptions): never {
  if (error.syscall !== "listen" && error.syscall !== "getaddrinfo") throw error;
  const advice: Record<string, string> = {
    EADDRINUSE: `Port ${port} is already in use on ${host}. Stop what uses it, or choose another --port.`,
    EACCES: `This user may not listen on port ${port}. Choose another --port.`,
  };
  throw new Error(advice[error.code ?? ""] ?? `This machine has no address ${host}. Choose another --host.`);
}

const shellWord = (text: string): string =>
  /^[\w/.:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

function printBanner(url: string, localUrl: string, { file }: AdminToken): void {
  const token = file ? `$(cat ${shellWord(file)})` : "$MUSTER_ADMIN_TOKEN";
  print(
    [
      `Muster is listening on ${url}`,
      `The dashboard is at ${localUrl}/`,
      `The admin token is in ${file ?? "MUSTER_ADMIN_TOKEN"}`,
      `Try: curl -H "Authorization: Bearer ${token}" ${shellWord(`${localUrl}/v1/stats`)}`,
    ].join("\n"),
  );
}

/** The handlers stay, since npm and a terminal each pass on the same Ctrl-C. */
const stopSignal = (): Promise<string> =>
  new Promise((resolve) => ["SIGTERM", "SIGINT", "SIGHUP"].forEach((signal) => process.on(signal, resolve)));

/** Runs the server until a signal asks it to stop. */
export async function serve(options: ServeOptions): Promise<void> {
  const { port, host, prefix, dataDir, minReplicas, allowVolatileRedis: allowVolatile } = options;
  // The log may be on a disk that fills up. Its lines then wait, up to this many bytes.
  const lines = destination({ dest: process.stderr.fd, sync: true, maxLength: 2 ** 20 }).on(
    "error",
    () => {},
  );
  const log = pino({ level: options.logLevel }, lines);
  const tls = readTls(options);
  const admin = loadAdminToken(dataDir);
  const stopped = stopSignal();
  const cleanUps: (() => unknown)[] = [];

  try {
    const objects = await openStore(options.files ?? join(dataDir, "files"));
    cleanUps.push(() => objects.close());
    const files = { objects, maxBytes: options.filesMax, isOnlyServer: !options.redis && !options.files };

    let redisUrl = options.redis;
    if (!redisUrl) {
      const privateRedis = await startPrivateRedis({ dataDir, log });
      cleanUps.push(() => privateRedis.stop());
      redisUrl = privateRedis.url;
    }
    const redis = await connectRedis({ url: redisUrl, prefix, minReplicas, allowVolatile, log });
    cleanUps.push(() => redis.close());

    const server = await startServer({
      port,
      host,
      redis,
      prefix,
      adminToken: admin.token,
      dataDir: admin.file && dirname(admin.file),
      log,
      tls,
      files,
    }).catch((error) => explainListenFailure(error, options));
    cleanUps.push(() => server.close());

    const localUrl = server.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
    cleanUps.push(publishAddress(dataDir, localUrl));
    printBanner(server.url, localUrl, admin);
    log.info({ signal: await stopped }, "shutting down");
  } finally {
    for (const cleanUp of cleanUps.reverse()) {
      try {
        await cleanUp();
      } catch (error) {
        log.error({ cause: (error as Error).message }, "a step of the shutdown failed");
      }
    }
  }
}
