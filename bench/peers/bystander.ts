// Reads a task of a pool of its own every few milliseconds, and says on request how long the slowest read took.
// It is a process, so that the load's own work does not count.
import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "../support/connection.ts";

const PAUSE_MS = 5;

const [url, token] = process.argv.slice(2) as [string, string];
const connection = await Connection.open({ url, token });
const { id } = await connection.post("/v1/tasks", { pool: "bystander" });
let [longest, isAsked] = [0, false];
process.stdin.on("data", () => (isAsked = true)).on("end", () => process.exit());
console.log("ready");

for (;;) {
  const sentAt = performance.now();
  await connection.send("GET", `/v1/tasks/${id}`);
  longest = Math.max(longest, performance.now() - sentAt);
  if (isAsked) console.log(longest);
  if (isAsked) [longest, isAsked] = [0, false];
  await sleep(PAUSE_MS);
}
