import { expect, test } from "vitest";
import { MusterClient } from "../../src/client/index.ts";
import { freePort } from "../support/network.ts";
import { MUSTER } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { until } from "../support/redis-topologies.ts";
import { forThisTest, serveOn, temporaryDir } from "./fixtures.ts";
import { ADMIN_TOKEN, httpApi } from "./http.ts";
import { background, startNginx } from "./nginx.ts";

test("two servers behind nginx restart in turn, and neither client nor bot sees an error", async () => {
  const redis = await forThisTest(startRedis());
  const ports = [await freePort(), await freePort()];
  const servers = await Promise.all(ports.map((port) => serveOn(redis.url, { port })));
  const nginx = await startNginx(ports);
  const botArgs = [MUSTER, "bot", "--capacity", "4", "--work-dir", temporaryDir()];
  const botEnv = { MUSTER_URL: nginx.url, MUSTER_TOKEN: ADMIN_TOKEN };
  const bot = await forThisTest(background(process.execPath, botArgs, botEnv));
  const outages = [];
  const client = new MusterClient({ url: nginx.url, token: ADMIN_TOKEN, onOutage: (it) => outages.push(it) });

  let restarting = true;
  let finished = 0;
  async function submitter() {
    for (; restarting; finished++) {
      const { id } = await client.submit({ payload: { command: ["echo", "hello"] } });
      const task = await client.waitForTask(id);
      expect(task).toMatchObject({ state: "succeeded", attempts: [{ outcome: "succeeded" }] });
      expect(await client.readOutput(id).then(({ bytes }) => Buffer.from(bytes).toString())).toBe("hello\n");
    }
  }
  function moreTasksFinish() {
    const goal = finished + 12;
    return until("more tasks finish", () => finished >= goal);
  }
  async function restartInTurn() {
    for (const index of [0, 1, 0, 1]) {
      await moreTasksFinish();
      expect(await servers[index].stop()).toBe(0);
      servers[index] = await serveOn(redis.url, { port: ports[index] });
    }
    await moreTasksFinish();
  }
  await Promise.all([
    ...Array.from({ length: 6 }, submitter),
    restartInTurn().finally(() => (restarting = false)),
  ]);

  expect((await servers[0].stats()).tasks).toMatchObject({ succeeded: finished, queued: 0, running: 0 });
  expect(outages).toEqual([]);
  expect(nginx.accessLog().match(/.*" 5\d\d .*/g)).toBeNull();
  expect(await bot.stop()).toEqual([0, null]);
  expect(bot.output()).not.toMatch(/cannot|refused|not sent|HTTP \d|shutting down/i);
}, 180_000);

test("nginx holds more parked polls than its default number of connections would", async () => {
  const redis = await forThisTest(startRedis());
  const port = await freePort();
  const server = await serveOn(redis.url, { port });
  const api = httpApi((await startNginx([port, port])).url, ADMIN_TOKEN);
  const polls = Array.from({ length: 300 }, (_, at) => api.poll({ bot: `bot-${at}`, waitSecs: 50 }));
  const parked = until("all are parked", async () => (await server.stats()).bots.idle === 300);
  await Promise.race([parked, ...polls]);
  await api.ok("POST", "/v1/tasks/batch", { tasks: Array(300).fill({}) });
  expect((await Promise.all(polls)).flat()).toHaveLength(300);
});
