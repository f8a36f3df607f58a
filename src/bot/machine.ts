import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import os from "node:os";
import { parseEnv } from "node:util";
import { cpuQuota } from "./cpu-quota.ts";

const GIB = 2 ** 30;

/** The names that build tools use for each of Node's architectures. */
const ARCHITECTURES: Record<string, string[]> = {
  x64: ["x64", "amd64", "x86_64"],
  arm64: ["arm64", "aarch64"],
};

interface System {
  names: string[];
  version?: string;
}

export function describeLinux(osRelease: string): System {
  const { ID: name, VERSION_ID: version } = parseEnv(osRelease) as Record<string, string | undefined>;
  if (!name) return { names: ["linux"] };
  return { names: version ? ["linux", name, `${name}-${version}`] : ["linux", name], version };
}

function describeSystem(): System {
  if (process.platform === "linux") {
    return describeLinux(existsSync("/etc/os-release") ? readFileSync("/etc/os-release", "utf8") : "");
  }
  if (process.platform === "darwin") {
    const version = execFileSync("/usr/bin/sw_vers", ["-productVersion"], { encoding: "utf8" }).trim();
    return { names: ["macos", `macos-${parseInt(version)}`], version };
  }
  return { names: [process.platform], version: os.release() };
}

/** In a container, these are the container's limits. */
export function detectResources(): { cpu: number; memory_gb: number } {
  const memoryBytes = Math.min(os.totalmem(), process.constrainedMemory() || Infinity);
  const cpu = Math.max(Math.floor(Math.min(os.availableParallelism(), cpuQuota())), 1);
  return { cpu, memory_gb: Math.round(memoryBytes / GIB) || Number((memoryBytes / GIB).toFixed(3)) };
}

/** What this machine has, as dimensions. */
export function detectDimensions(): Record<string, string[]> {
  const { names, version } = describeSystem();
  const { cpu, memory_gb } = detectResources();
  return {
    os: names,
    ...(version && { os_version: [version] }),
    arch: ARCHITECTURES[process.arch] ?? [process.arch],
    cores: [String(cpu)],
    memory_gb: [String(Math.round(memory_gb))],
  };
}
