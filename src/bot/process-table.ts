import { execFileSync } from "node:child_process";
import { closeSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";

export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The session on Linux; elsewhere the process group, which is all that `ps` tells. */
  leader: number;
  /** Tells this process from a later one with the same pid. */
  identity: string;
  hasVariable(name: string): boolean;
}

const statBuffer = Buffer.alloc(1024);

/** The fields after the program's name. It runs for every process after every task, so it is kept lean. */
function readStat(pid: string): string[] {
  const file = openSync(`/proc/${pid}/stat`, "r");
  try {
    const stat = statBuffer.toString("latin1", 0, readSync(file, statBuffer));
    return stat.slice(stat.lastIndexOf(")") + 2).split(" ", 20);
  } finally {
    closeSync(file);
  }
}

/** Undefined for a process that has just ended, or that is not ours to look into. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function listFromProc(sinceTicks: number): ProcessEntry[] {
  return readdirSync("/proc").flatMap((pid) => {
    const fields = /^\d+$/.test(pid) && ifReadable(() => readStat(pid));
    if (!fields || fields[0] === "Z" || !(Number(fields[19]) >= sinceTicks)) return [];
    return {
      pid: Number(pid),
      parent: Number(fields[1]),
      leader: Number(fields[3]),
      identity: `${pid} ${fields[19]}`,
      hasVariable: (name) =>
        ifReadable(() => readFileSync(`/proc/${pid}/environ`).includes(`${name}=`)) ?? false,
    };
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

/** Returns a function that lists the live processes, but for any known to be older than this new one. */
export function processesSince(pid: number): () => ProcessEntry[] {
  if (process.platform !== "linux") return listFromPs;
  const startedAt = Number(ifReadable(() => readStat(String(pid))[19]) ?? 0);
  return () => listFromProc(startedAt);
}
