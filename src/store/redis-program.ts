import { spawnSync } from "node:child_process";

/** The first Redis or Valkey on the PATH that is new enough, unless MUSTER_REDIS_SERVER names one. */
export function findRedisProgram(): string {
  const chosen = process.env.MUSTER_REDIS_SERVER?.trim();
  let found = "";
  for (const program of chosen ? [chosen] : ["redis-server", "valkey-server"]) {
    const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8" });
    const version = /\bv=([\d.]+)/.exec(stdout ?? "")?.[1];
    if (version && parseInt(version) >= 7) return program;
    if (version) found = ` (${program} is ${version})`;
  }
  if (chosen) throw new Error(`MUSTER_REDIS_SERVER is ${chosen}, which is not Redis 7.0 or later.`);
  throw new Error(
    `Redis 7.0 or later is not installed${found}. Run "muster setup", or name a running one with --redis.`,
  );
}
