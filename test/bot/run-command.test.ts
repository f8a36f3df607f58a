import { spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { cpuQuota } from "../../src/bot/cpu-quota.ts";
import { Guard } from "../../src/bot/guard.ts";
import { describeLinux, detectDimensions } from "../../src/bot/machine.ts";
import { CannotRun, parsePayload } from "../../src/bot/payload.ts";
import { listFromPs } from "../../src/bot/process-table.ts";
import { ProcessTree } from "../../src/bot/process-tree.ts";
import { runCommand } from "../../src/bot/run-command.ts";
import { removeTaskDirectory } from "../../src/bot/remove-directory.ts";
import { eventually, FAMILY, isAlive, pidsIn, scratchDirectory } from "./processes.ts";

const guard = new Guard(tmpdir());
afterAll(() => guard.close());

function start(payload: unknown, { graceSecs = 0.2, directory = scratchDirectory() } = {}) {
  const stop = new AbortController();
  const chunks: Buffer[] = [];
  const result = runCommand(parsePayload(payload), {
    directory,
    env: process.env,
    guard,
    graceSecs,
    signal: stop.signal,
    write: (output) => void chunks.push(Buffer.from(output)),
  });
  return { result, directory, stop: () => stop.abort(), output: () => Buffer.concat(chunks).toString() };
}

async function outputOf(payload: unknown) {
  const run = start(payload);
  expect(await run.result).toEqual({ exitCode: 0, signal: null });
  return run.output();
}

describe("a command", () => {
  test("as a list never meets a shell", async () => {
    expect(await outputOf({ command: ["printf", "%s|", "$HOME; *", "", 7] })).toBe("$HOME; *||7|");
  });

  test("as a string goes to the shell, with its env", async () => {
    expect(await outputOf({ command: "echo $A $B", env: { A: "é", B: 2 }, cwd: null })).toBe("é 2\n");
  });

  test("as a string stops at its first failure", async () => {
    const run = start({ command: "false || echo handled\nfalse\necho passed" });
    expect([await run.result, run.output()]).toEqual([{ exitCode: 1, signal: null }, "handled\n"]);
  });

  test.each(['console.log("up")', "process.stdout.isTTY"])(
    "can print megabytes beside a Node that has run %s",
    async (use) => {
      const node = `"${process.execPath}" -e '${use}; fs.writeFileSync("up", ""); setTimeout(() => {}, 6e4)'`;
      const command = `head -c 2700000 /dev/zero >big; ${node} & until [ -e up ]; do sleep 0.05; done; sleep 0.3; cat big`;
      expect((await outputOf({ command })).replace("up\n", "")).toHaveLength(2_700_000);
    },
  );

  test("keeps the order of its two streams, and may open them by name", async () => {
    const command = "for i in $(seq 200); do echo out; echo err >/dev/stderr; done";
    expect(await outputOf({ command })).toBe("out\nerr\n".repeat(200));
  });

  test("loses none of the output that it printed just before its exit", async () => {
    expect(await outputOf({ command: ["head", "-c", 3_000_001, "/dev/zero"] })).toHaveLength(3_000_001);
  });

  test("starts in an empty directory, with nothing to read", async () => {
    expect(await outputOf({ command: "ls -A; cat" })).toBe("");
  });

  test("has a relative cwd made for it", async () => {
    const run = start({ command: ["pwd"], cwd: "a/b" });
    await run.result;
    expect(run.output()).toBe(`${run.directory}/a/b\n`);
  });

  test.each([
    ["exit 3", { exitCode: 3, signal: null }],
    ["kill -s USR1 $$", { exitCode: null, signal: "SIGUSR1" }],
  ])("reports how `%s` ended", async (command, result) => {
    expect(await start({ command }).result).toEqual(result);
  });

  test.each([
    [{ command: ["no-such-program"] }, 'Cannot run "no-such-program": no such program'],
    [{ command: ["make test"] }, "each argument apart"],
    [{ command: ["/etc/passwd"] }, "not executable"],
    [{ command: ["/etc/passwd/x"] }, "no such program"],
    [{ command: ["true"], cwd: "/no/such/place" }, 'The cwd "/no/such/place" is not a directory'],
  ])("that cannot start is the task's fault: %j", async (payload, message) => {
    const error = await start(payload).result.catch((error) => error);
    expect(error).toBeInstanceOf(CannotRun);
    expect(error.message).toContain(message);
  });

  test("is ended when it falls silent for too long", async () => {
    expect(await start({ command: "sleep 60", idleTimeoutSecs: 0.1 }).result).toEqual({
      exitCode: null,
      signal: "SIGTERM",
      error: "No output for 0.1 s (idleTimeoutSecs).",
    });
  });

  test("may outlast its idle timeout while it prints", async () => {
    const command = "for i in $(seq 25); do printf .; sleep 0.1; done";
    expect(await outputOf({ command, idleTimeoutSecs: 2 })).toHaveLength(25);
  });
});

describe("the process tree", () => {
  test("is gone after a stop, however its processes got away", async () => {
    const run = start({ command: FAMILY.script });
    await eventually(() => expect(pidsIn(run.output())).toHaveLength(FAMILY.size));
    run.stop();
    expect(await run.result).toEqual({ exitCode: null, signal: "SIGTERM" });
    expect(pidsIn(run.output()).filter(isAlive)).toEqual([]);
  });

  test("is found through ps too, as on systems without /proc", async () => {
    const env = { ...process.env, MUSTER_TREE_test: "1" };
    const child = spawn("sh", ["-c", FAMILY.script], { detached: true, env });
    let output = "";
    child.stdout.on("data", (chunk) => (output += chunk));
    await eventually(() => expect(pidsIn(output)).toHaveLength(FAMILY.size));
    expect(await new ProcessTree(child.pid!, "MUSTER_TREE_test", listFromPs).stop(0.2)).toEqual([]);
    expect(pidsIn(output).filter(isAlive)).toEqual([]);
  });

  test("does not outlive a command that ended well", async () => {
    const [pid] = pidsIn(await outputOf({ command: "sleep 120 & echo pid $!" }));
    expect(isAlive(pid!)).toBe(false);
  });

  test("gets its grace period to clean up, and its neighbours are left alone", async () => {
    const command = "trap 'sleep 0.2; echo tidied; exit 7' TERM; echo pid $$; while :; do sleep 0.1; done";
    const runs = [start({ command }, { graceSecs: 30 }), start({ command })] as const;
    await eventually(() => expect(runs.flatMap((run) => pidsIn(run.output()))).toHaveLength(2));
    runs[0].stop();
    expect(await runs[0].result).toEqual({ exitCode: 7, signal: null });
    expect(runs[0].output()).toContain("tidied");
    expect(isAlive(pidsIn(runs[1].output())[0]!)).toBe(true);
    runs[1].stop();
    await runs[1].result;
  });
});

describe.runIf(process.platform === "linux")("a log filter", () => {
  const bash = (script: string) => ({ command: ["bash", "-c", script] });

  test.each([
    ["buffers", "exec > >(sed s/^/log:/) 2>&1"],
    ["is slow", "exec > >(sleep 0.6; sed s/^/log:/) 2>&1"],
    ["is a chain", 'exec > >(while read -r line; do sleep 0.2; echo "log:$line"; done | cat) 2>&1'],
    ["reads a named pipe", "mkfifo log; (sleep 0.6; sed s/^/log:/) <log & exec >log 2>&1"],
    ["a daemon holds open", "exec > >(sed s/^/log:/) 2>&1; sleep 120 & :"],
    ["a deaf daemon holds open", "exec > >(sed s/^/log:/) 2>&1; trap '' TERM; sleep 120 & :"],
  ])("that %s passes on the last lines", async (_name, setUp) => {
    const run = start(bash(`${setUp}; echo one; echo error >&2; exit 3`));
    expect([await run.result, run.output()]).toEqual([{ exitCode: 3, signal: null }, "log:one\nlog:error\n"]);
  });

  const trap = "trap 'echo tidying; sleep 0.2 >/dev/null 2>&1; echo tidied; exit 7' TERM";
  const child = `sh -c "echo pid \\$\\$; exec sleep 120"`;

  test.each([
    ["the script's own", `exec > >(tee log) 2>&1; ${trap}; ${child}`],
    ["after the script", `(${trap}; ${child}) 2>&1 | tee log | cat`],
    [
      "set aside for a block",
      `exec > >(tee) 2>&1; trap : TERM; { ${child}; } >log 2>&1; echo tidying; echo tidied`,
    ],
    ["beside a child that reads a pipe", `exec > >(tee log) 2>&1; ${trap}; yes | ${child}`],
    ["beside a child whose pipe has ended", `exec > >(tee log) 2>&1; ${trap}; true | ${child}`],
  ])("that is %s outlives the clean-up after a stop", async (_name, script) => {
    const run = start(bash(script), { graceSecs: 30 });
    await eventually(() => expect(pidsIn(readFileSync(`${run.directory}/log`, "utf8"))).toHaveLength(1));
    run.stop();
    await run.result;
    expect(run.output()).toMatch(/tidying\ntidied\n$/);
  });

  test("that is really a loop of work has its latest child signalled too", async () => {
    const run = start(bash("yes | while read -r _; do echo next; sleep 0.5; sleep 120; done"), {
      graceSecs: 300,
    });
    await eventually(() => expect(run.output()).toContain("next"));
    run.stop();
    expect(await run.result).toEqual({ exitCode: null, signal: "SIGTERM" });
  });
});

test.each([
  [{ "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "250000 100000\n" }, 2.5],
  [
    {
      "proc/self/cgroup": "0::/a/b\n",
      "sys/fs/cgroup/a/b/cpu.max": "max 100000\n",
      "sys/fs/cgroup/a/cpu.max": "50000 100000\n",
    },
    0.5,
  ],
  [
    {
      "proc/self/cgroup": "2:cpuset:/\n1:cpu,cpuacct:/docker/1\n",
      "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "400000\n",
      "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    },
    4,
  ],
  [
    {
      "proc/self/cgroup": "1:cpu:/\n",
      "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
      "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    },
    Infinity,
  ],
  [{}, Infinity],
])("the CPU quota with %j is %d", (files, cores) => {
  const root = scratchDirectory();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(`${root}/${path}`), { recursive: true });
    writeFileSync(`${root}/${path}`, text);
  }
  expect(cpuQuota(root)).toBe(cores);
});

test.each([
  [null, "payload: "],
  [{ command: "make", botErrorExitCodes: [0] }, "payload.botErrorExitCodes.0"],
  [{ cmd: "make" }, '"cmd"'],
  [{ command: [] }, "payload.command: must not be empty"],
  [{ command: "  " }, "payload.command: must not be empty"],
  [{ command: [{}] }, "payload.command: expected a string or a list"],
  [{ command: ["a\0b"] }, "NUL"],
  [{ command: "a\0b" }, "NUL"],
  [{ command: "make", env: { "A=B": "c" } }, "payload.env.A=B"],
  [{ command: "make", idleTimeoutSecs: 0 }, "payload.idleTimeoutSecs"],
])("the payload %j is refused with its fault named", (payload, message) => {
  expect(() => parsePayload(payload)).toThrow(message);
});

test("a task's directory is removed even if it was made read-only", async () => {
  const path = `${scratchDirectory()}/task`;
  mkdirSync(`${path}/cache`, { recursive: true });
  writeFileSync(`${path}/cache/module`, "");
  chmodSync(`${path}/cache`, 0o500);
  await removeTaskDirectory(path);
  expect(existsSync(path)).toBe(false);
});

test("the machine describes itself", () => {
  expect(describeLinux('NAME="Ubuntu"\nID=ubuntu\nVERSION_ID="24.04"\n')).toEqual({
    names: ["linux", "ubuntu", "ubuntu-24.04"],
    version: "24.04",
  });
  expect(describeLinux("ID=arch\n").names).toEqual(["linux", "arch"]);
  expect(describeLinux("").names).toEqual(["linux"]);
  const { arch, cores, memory_gb } = detectDimensions();
  expect(arch).toContain(process.arch);
  expect(`${cores} ${memory_gb}`).toMatch(/^[1-9]\d* \d+$/);
});
