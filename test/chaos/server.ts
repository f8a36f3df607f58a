import { ADMIN_TOKEN, httpApi } from "../production/http.ts";
import { freePort, startProxy } from "../support/network.ts";
import { spawnServer } from "../support/process.ts";
import { until } from "../support/redis-topologies.ts";

export type ChaosServer = Awaited<ReturnType<typeof startChaosServer>>;

const ERROR_LINE = /^\{"level":50,.*"stack".*$/gm;

/** A server behind a proxy, which clients reach through `api`. */
export async function startChaosServer(redisUrl: string, violations: string[], preload = "cut-off.js") {
  const NODE_OPTIONS = `--import=${new URL(preload, import.meta.url)}`;
  const port = await freePort();
  const setUp = { port, args: ["--redis", redisUrl], env: { MUSTER_ADMIN_TOKEN: ADMIN_TOKEN, NODE_OPTIONS } };
  let server = await spawnServer(setUp);
  const proxy = await startProxy({ host: "127.0.0.1", port });

  async function end(signal: "SIGKILL" | "SIGTERM") {
    const hadCrashed = !server.child.kill(signal);
    server.child.kill("SIGCONT");
    const exitCode = await server.exited;
    await server.stop();
    if (hadCrashed || (signal === "SIGTERM" && exitCode !== 0))
      violations.push(`a server exited with ${exitCode}:\n${server.output().slice(-2000)}`);
    for (const line of server.output().match(ERROR_LINE) ?? []) violations.push(`a server threw: ${line}`);
  }

  async function during(first: NodeJS.Signals, last: NodeJS.Signals, wait: () => Promise<unknown>) {
    server.child.kill(first);
    await wait().finally(() => server.child.kill(last));
  }

  return {
    api: httpApi(`http://127.0.0.1:${proxy.port}`, ADMIN_TOKEN),
    dropReplies: proxy.dropReplies,
    output: () => server.output(),
    /** When it last took the lead of a pool, or 0. */
    tookLeadAt(pool: string) {
      const lines = server.output().match(new RegExp(`^.*"pool":"${pool}".*"leading a pool".*$`, "gm"));
      return lines ? (JSON.parse(lines.at(-1)!).time as number) : 0;
    },
    /** A server does not start while Redis is away, so it is started again, as a supervisor would. */
    async restart(signal: "SIGKILL" | "SIGTERM") {
      await end(signal);
      server = await until("a server starts", () => spawnServer(setUp));
    },
    freeze: (wait: () => Promise<unknown>) => during("SIGSTOP", "SIGCONT", wait),
    cutOff: (wait: () => Promise<unknown>) => during("SIGUSR2", "SIGUSR2", wait),
    stop: () => end("SIGTERM").finally(proxy.stop),
  };
}
