import { expect, onTestFinished, vi } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { it, refusal } from "./pool.ts";

const task = (n: number) => ({ dimensions: { commit: n } });

it("a pool refuses a queue past its limit, until one empties", async ({ pool }) => {
  const limit = vi.spyOn(LIMITS, "poolQueues", "get").mockReturnValue(1200 as never);
  onTestFinished(() => limit.mockRestore());
  const [first] = await pool.fill(1199, task);

  const tooMany = pool.send.batch([task(0), task(1199), task(1200)]);
  expect(await refusal(tooMany, 400, "invalid_request")).toContain("limit of 1,200 queues");
  expect(await pool.stats()).toMatchObject({ queueCount: 1199, tasks: { queued: 1199 } });

  await pool.batch([task(1), task(1199), task(1199)]);
  await refusal(pool.send.submit(task(1200)), 400, "invalid_request");
  await pool.cancel(first!);
  await pool.submit(task(1200));
  expect((await pool.stats()).queueCount).toBe(1200);
});
