// How long one pool's work holds up another pool on the same server.
import { createInterface } from "node:readline";
import { spawnPeer, type System } from "./systems.ts";

export const LONGEST_HOLD_UP_MS = 100;

export interface Bystander {
  /** Its slowest request since this was last asked. */
  longestMs(): Promise<number>;
  stop(): void;
}

export async function startBystander({ leaderUrl, url, token }: System): Promise<Bystander> {
  const child = spawnPeer("bystander", leaderUrl ?? url, token);
  const lines = createInterface(child.stdout!)[Symbol.asyncIterator]();
  await lines.next();
  return {
    async longestMs() {
      child.stdin!.write("?");
      const { value, done } = await lines.next();
      if (done) throw new Error("A request of the bystander failed.");
      return Number(value);
    },
    stop: () => void child.kill("SIGKILL"),
  };
}
