import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The session on Linux; elsewhere the process group, which is all that `ps` tells. */
  leader: number;
  /** Tells this process from a later one with the same pid. */
  identity: string;
  hasVariable(name: string): boolean;
}

/** Empty for a process that has just ended, or that is not ours to look into. */
function readProcFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}

function readStat(pid: number | string): {
  state: string;
  parent: number;
  session: number;
  startedAt: number;
} {
  const stat = readProcFile(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return {
    state: fields[0]!,
    parent: Number(fields[1]),
    session: Number(fields[3]),
    startedAt: Number(fields[19]),
  };
}

export function listFromProc(): ProcessEntry[] {
  const botStartedAt = readStat("self").startedAt;
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const { state, parent, session, startedAt } = readStat(pid);
      if (state === "Z" || !(startedAt >= botStartedAt)) return [];
      const hasVariable = (name: string): boolean => readProcFile(pid, "environ").includes(`${name}=`);
      return [{ pid: Number(pid), parent, leader: session, identity: `${pid} ${startedAt}`, hasVariable }];
    });
}

export function listFromPs(): ProcessEntry[] {
  const table = execFileSync("ps", ["axeww", "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="], {
    encoding: "latin1",
    env: { PATH: "/bin:/usr/bin" },
    maxBuffer: Infinity,
  });
  const rows = table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]\S* +(.{24})(.*)$/gm);
  return Array.from(rows, ([, pid, parent, group, startedAt, commandAndEnvironment]) => ({
    pid: Number(pid),
    parent: Number(parent),
    leader: Number(group),
    identity: `${pid} ${startedAt}`,
    hasVariable: (name) => commandAndEnvironment!.includes(`${name}=`),
  }));
}

/** The processes that are alive now, without zombies. */
export const listProcesses = process.platform === "linux" ? listFromProc : listFromPs;
