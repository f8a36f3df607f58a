// beanstalkd with an fsync on each write, over its own protocol. It has neither HTTP nor matching.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectIfListening } from "../../src/store/directory-lock.ts";
import { killAtExit } from "../../test/support/process.ts";
import type { Contestant } from "../support/contestant.ts";
import { PAYLOAD, priorityOf } from "../support/shapes.ts";
import { BACKLOG, drive, type Hand, type Mode } from "../support/workload.ts";

export const hasBeanstalkd = (): boolean => spawnSync("beanstalkd", ["-v"]).status === 0;

let submitted = 0;
const put = (): string => `put ${priorityOf(submitted++)} 0 3600 ${PAYLOAD.length}\r\n${PAYLOAD}\r\n`;

/** Commands that go together are pipelined. */
function newHand(path: string): Hand {
  // The server's end closes it.
  const socket = connect(path)
    .setEncoding("latin1")
    .on("error", () => {});
  let held: string[] = [];

  function send(commands: string[], replyLines: number): Promise<string> {
    socket.write(commands.join(""));
    let reply = "";
    return new Promise((resolve) =>
      socket.on("data", function read(chunk: string) {
        reply += chunk;
        replyLines -= chunk.split("\n").length - 1;
        if (replyLines > 0) return;
        socket.off("data", read);
        resolve(reply);
      }),
    );
  }

  return {
    submit: (count) => send(Array.from({ length: count }, put), count),
    async poll(most) {
      const deletes = held.map((id) => `delete ${id}\r\n`);
      const reply = await send([...deletes, "reserve\r\n".repeat(most)], deletes.length + most * 2);
      held = Array.from(reply.matchAll(/^RESERVED (\d+)/gm), ([, id]) => id!);
      return { finished: reply.split("DELETED").length - 1, taken: held.length };
    },
  };
}

export async function startBeanstalkd(mode: Mode): Promise<Contestant> {
  const dir = mkdtempSync(join(tmpdir(), "muster-beanstalkd-"));
  const path = join(dir, "socket");
  const child = killAtExit(spawn("beanstalkd", ["-l", `unix:${path}`, "-b", dir, "-f", "0"]));
  // It says nothing once it listens.
  let probe;
  while (!(probe = await connectIfListening(path))) await sleep(10);
  probe.destroy();
  const hands = Array.from({ length: mode.connections }, () => newHand(path));
  for (let count = 0; count < BACKLOG; count += 100) await hands[0]!.submit(100);
  return {
    pid: child.pid!,
    run: (secs) => drive(hands, mode, secs),
    async stop() {
      child.kill("SIGKILL");
      await once(child, "exit");
      rmSync(dir, { recursive: true });
    },
  };
}
