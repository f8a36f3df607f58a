import { expect, onTestFinished, test } from "vitest";
import { startMuster } from "../support/api.ts";
import { bodyOf, poolOn } from "./pool.ts";

test("timers fire by themselves, on Redis's clock, after the server that set them has gone", async ({
  signal,
}) => {
  const muster = await startMuster({ realTime: true });
  onTestFinished(() => muster.close());
  const pool = poolOn(muster, "ci", signal);
  const other = await muster.addServer();
  const [delayed, impatient] = await pool.through(other).batch([
    { delaySecs: 0.3, maxAttempts: 1 },
    { dimensions: { gpu: "*" }, queueTimeoutSecs: 0.3 },
  ]);
  await other.stop();
  const ending = (id?: string) => bodyOf(muster.get(`/v1/tasks/${id}?waitSecs=30`));
  expect(await pool.take("a", { waitSecs: 30, leaseSecs: 1 })).toMatchObject({ id: delayed });
  expect(await ending(impatient)).toMatchObject({ reason: "queue_timeout" });
  expect(await ending(delayed)).toMatchObject({ reason: "bot_lost" });
});
