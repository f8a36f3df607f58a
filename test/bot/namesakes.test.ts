import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { useFarm } from "../cli/farm.ts";
import { startGateway } from "../client/gateway.ts";
import { isAlive, pidsIn } from "./processes.ts";

const newFarm = useFarm();
const stderr = 'muster: Another bot has started as "twin". Give each its own --name.\n';

describe("a second bot of one name on one machine", () => {
  /** The first runs a task that is slow to die. A second run fails if the first one is still there. */
  async function setUp() {
    const farm = newFarm();
    const first = await farm.startBot("twin", ["--grace", "1"]);
    const command = `trap '' TERM; file=${first.workDir}/pid
      if [ -e $file ]; then ! ps -o stat= -p $(cat $file) | grep -v Z; exit; fi
      echo $$ >$file; echo pid $$; exec sleep 120`;
    const id = await farm.submit({ concurrency: { key: "deploy" }, payload: { command } });
    await farm.printed(id, "\n");
    return { ...farm, first, id, pid: pidsIn(await farm.outputOf(id))[0]! };
  }

  test("starts once the first has stopped its work, given it back and said why", async () => {
    const { startBot, first, id, client } = await setUp();
    await startBot(" Twin");
    expect((await client.waitForTask(id)).attempts).toMatchObject([{ outcome: "succeeded" }]);
    expect(await first.ended).toMatchObject({ code: 1, stderr });
  });

  test("ends the work of a first that was killed with its guard", async () => {
    const { startBot, first, id, pid, client } = await setUp();
    const guard = execFileSync("pgrep", ["-P", String(first.child.pid), "-f", "muster-guard"]);
    process.kill(Number(guard), "SIGKILL");
    first.child.kill("SIGKILL");
    await startBot("twin");
    expect(isAlive(pid)).toBe(false);
    expect((await client.waitForTask(id)).state).toBe("succeeded");
  });

  test("leaves the first alone if the server refuses it, or if its pool is another", async () => {
    const { start, startBot, pid } = await setUp();
    expect((await start(["bot", "--name", "twin"], { env: { MUSTER_TOKEN: "wrong" } }).ended).code).toBe(1);
    await startBot("twin", ["--pool", "another"]);
    expect(isAlive(pid)).toBe(true);
  });
});

test("of two bots of one name that cannot see each other, the server ends the older", async () => {
  const { server, startBot, submit } = newFarm();
  const older = await startBot("twin");
  await startBot("twin", [], { env: { MUSTER_URL: (await startGateway(server.url)).address } });
  await submit({ payload: { command: "true" } });
  expect(await older.ended).toMatchObject({ code: 1, stderr });
});
