import { execFileSync } from "node:child_process";
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  statSync,
} from "node:fs";

export interface ProcessEntry {
  pid: number;
  parent: number;
  /** The session on Linux; elsewhere the process group, which is all that `ps` tells. */
  leader: number;
  /** Tells this process from a later one with the same pid. */
  identity: string;
  /** In a unit that only serves to compare. */
  startedAt: number;
  hasVariable(name: string): boolean;
  /** The pipe that is its standard input, if one is. Only Linux tells. */
  inputPipe(): string | undefined;
  /** What it prints to, named as `inputPipe` would name it. */
  outputs(): string[];
}

/** Standard output and error, and where a shell keeps them while it redirects them for a command. */
const OUTPUT_DESCRIPTORS = [1, 2, 10, 11];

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

const inputPipeOf = (pid: string): string | undefined =>
  ifReadable(() => (statSync(`/proc/${pid}/fd/0`).isFIFO() ? readlinkSync(`/proc/${pid}/fd/0`) : undefined));

const outputsOf = (pid: string): string[] =>
  OUTPUT_DESCRIPTORS.map((descriptor) => `/proc/${pid}/fd/${descriptor}`).flatMap(
    (link) => ifReadable(() => (lstatSync(link).mode & constants.S_IWUSR ? readlinkSync(link) : [])) ?? [],
  );

function listFromProc(sinceTicks: number): ProcessEntry[] {
  return readdirSync("/proc").flatMap((pid) => {
    const fields = /^\d+$/.test(pid) && ifReadable(() => readStat(pid));
    if (!fields || fields[0] === "Z" || !(Number(fields[19]) >= sinceTicks)) return [];
    return {
      pid: Number(pid),
      parent: Number(fields[1]),
      leader: Number(fields[3]),
      identity: `${pid} ${fields[19]}`,
      startedAt: Number(fields[19]),
      inputPipe: () => inputPipeOf(pid),
      outputs: () => outputsOf(pid),
      hasVariable: (name) =>
        ifReadable(() => readFileSync(`/proc/${pid}/environ`).includes(`${name}=`)) ?? false,
    };
  });
}

export function listFromPs(): ProcessEntry[] {
  // The BSDs take all that follows a `=` as the heading of one column.
  const columns = ["pid", "ppid", "pgid", "stat", "lstart", "command"].flatMap((name) => ["-o", `${name}=`]);
  const table = execFileSync("ps", ["axeww", ...columns], {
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
    startedAt: Date.parse(startedAt!),
    inputPipe: () => undefined,
    outputs: () => [],
    hasVariable: (name) => commandAndEnvironment!.includes(`${name}=`),
  }));
}

/** Returns a function that lists the live processes, but for any known to be older than this new one. */
export function processesSince(pid?: number): () => ProcessEntry[] {
  if (process.platform !== "linux") return listFromPs;
  const startedAt = Number((pid && ifReadable(() => readStat(String(pid))[19])) ?? 0);
  return () => listFromProc(startedAt);
}

export const listProcesses = processesSince();
