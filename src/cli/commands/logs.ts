import { describeEnding } from "../tasks/ending.ts";
import { TaskFollower } from "../tasks/follow.ts";
import { plural } from "../printing/format.ts";
import { openClient } from "../connecting/server-address.ts";

export interface LogsOptions {
  follow?: boolean;
  attempt?: number;
}

async function printOutputSoFar(id: string, wanted: number | undefined): Promise<void> {
  const client = openClient();
  const { attempts } = await client.getTask(id);
  const attempt = wanted ?? attempts.length;
  if (attempt > attempts.length) throw new Error(`${id} has had ${plural(attempts.length, "attempt")}.`);
  if (attempt > 0) process.stdout.write((await client.readOutput(id, { attempt })).bytes);
}

export async function logs(id: string, { follow, attempt }: LogsOptions): Promise<void> {
  if (!follow) return printOutputSoFar(id, attempt);
  const follower = new TaskFollower();
  const task = await follower.follow(id, attempt);
  if (task.state !== "succeeded") follower.notice(`${task.id} ${describeEnding(task)}`);
}
