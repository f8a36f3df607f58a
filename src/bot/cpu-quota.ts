import { dirname, join } from "node:path";
import { readFileSync } from "node:fs";

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Infinity for no quota, which version 2 writes as `max` and version 1 as -1. */
function quotaOf(group: string): number {
  const texts = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].map((name) =>
    readOrEmpty(join(group, name)),
  );
  const [quota = 0, period = 0] = texts.join(" ").trim().split(/\s+/).map(Number);
  return quota > 0 && period > 0 ? quota / period : Infinity;
}

/**
 * The cores' worth of time that Linux grants this process: the least among its control group and those
 * above it. A container may see its own group as the top one. `root` stands for `/`.
 */
export function cpuQuota(root = "/"): number {
  const memberships = readOrEmpty(join(root, "proc/self/cgroup")).matchAll(/^\d+:([^:]*):(\/.*)$/gm);
  let least = Infinity;
  for (const [, controllers, ownGroup] of memberships) {
    if (controllers && !controllers.split(",").includes("cpu")) continue;
    const top = join(root, "sys/fs/cgroup", controllers ? "cpu" : "");
    for (let group = ownGroup!; ; group = dirname(group)) {
      least = Math.min(least, quotaOf(join(top, group)));
      if (group === dirname(group)) break;
    }
  }
  return least;
}
