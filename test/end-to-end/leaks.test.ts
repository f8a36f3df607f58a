import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { eventually, scratchDirectory } from "../bot/processes.ts";
import { farmOn, launch, NO_TOKEN_FILE, useFarm } from "../cli/farm.ts";
import { rawConnection, requestHead } from "../server/support.ts";
import { httpClient } from "../support/api.ts";
import { spawnServer } from "../support/process.ts";

const newFarm = useFarm(NO_TOKEN_FILE);
const SECRET = "correct-horse-battery";

async function withToken(
  farm: ReturnType<typeof newFarm>,
  role: "read" | "submit" | "bot",
  name: string = role,
) {
  const { token } = await farm.client.createToken({ name, role });
  return { token, client: connect({ url: farm.server.url, token }), env: { MUSTER_TOKEN: token } };
}

/** All that a token can learn of a task, by every route that tells of one. */
async function everythingAbout({ server, pool }: ReturnType<typeof newFarm>, id: string, token: string) {
  const api = httpClient(server.url, token);
  const ofTask = ["", "?waitSecs=0.01", "/explain", "/output"].map((rest) => `/v1/tasks/${id}${rest}`);
  const ofPool = ["tasks", "history", "queues", "stats", "bots", "audit"].map(
    (list) => `/v1/${list}?pool=${pool}`,
  );
  const replies = [
    ...(await Promise.all([...ofTask, ...ofPool, "/metrics"].map((path) => api.get(path)))),
    await api.patch(`/v1/tasks/${id}`, { priority: 100 }),
    await api.post(`/v1/tasks/${id}/cancel`),
  ];
  return replies.map(({ text }) => text).join("\n");
}

test("a payload is shown to its submitter and to admins alone, also after another retries it", async () => {
  const farm = newFarm();
  const [mine, namesake] = [await withToken(farm, "submit", "ci"), await withToken(farm, "submit", "ci")];
  const payload = { env: { A: SECRET } };
  const { id } = await mine.client.submit({ pool: farm.pool, payload, fallbacks: [{ payload }] });
  expect(await everythingAbout(farm, id, namesake.token)).not.toContain(SECRET);
  const retried = await namesake.client.retryTask(id);
  expect(JSON.stringify(retried)).not.toContain(SECRET);
  for (const { token } of [namesake, await withToken(farm, "read"), await withToken(farm, "submit", "admin")])
    expect(await everythingAbout(farm, retried.id, token)).not.toContain(SECRET);
  const again = await namesake.client.retryTask(retried.id);
  expect(await everythingAbout(farm, again.id, namesake.token)).not.toContain(SECRET);
  for (const client of [mine.client, farm.client])
    for (const each of [id, retried.id, again.id])
      expect((await client.getTask(each)).payload).toEqual(payload);
});

test("a secret reaches the command, and no reader, even under set -x", async () => {
  const farm = newFarm();
  const submitter = await withToken(farm, "submit");
  const script = `set -x; [ \${#DEPLOY} = ${SECRET.length} ]; : $DEPLOY; set +x; printf %.7s $DEPLOY; sleep 0.1; echo \${DEPLOY#???????} $BOT_KEY`;
  const run = farm.start(["run", "--secret", "DEPLOY", "--", "sh", "-ec", script], {
    env: { ...submitter.env, DEPLOY: SECRET },
  });
  const { id } = await eventually(
    async () => (await farm.client.listTasks({ pool: farm.pool })).items[0] ?? expect.fail(),
  );

  const olderBot = await farm.client.poll({ bot: "older", pool: farm.pool, waitSecs: 0 });
  expect(olderBot.tasks).toEqual([]);
  expect((await farm.client.explainTask(id)).message).toMatch(/secrets/);

  await farm.startBot("worker", [], {
    env: { ...(await withToken(farm, "bot")).env, BOT_KEY: "the-bots-own" },
  });
  expect(await run.ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\+ : \*\*\*\n.*\n\*\*\* \*\*\*\n$/),
  });
  for (const token of [farm.server.token, submitter.token])
    expect(await everythingAbout(farm, id, token)).not.toMatch(new RegExp(`${SECRET}|the-bots-own`));
  expect(farm.server.output()).not.toContain(SECRET);
});

test("a bot that can read the admin token runs the admin's tasks alone", async () => {
  const server = await spawnServer();
  onTestFinished(async () => void (await server.stop()));
  const farm = { ...farmOn(server), server };
  const submitter = await withToken(farm, "submit");
  const { dataDir } = farm.server;
  await farm.startBot("beside", [], { env: (await withToken(farm, "bot")).env });
  const { id } = await submitter.client.submit({
    pool: farm.pool,
    payload: { command: ["cat", `${dataDir}/token`] },
  });
  expect(await farm.muster("run", "--", "echo", "mine")).toMatchObject({ code: 0, stdout: "mine\n" });
  expect((await farm.client.getTask(id)).state).toBe("queued");
  expect((await farm.client.explainTask(id)).message).toMatch(/user of its own/);

  await farm.client.cancelTask(id);
  const retried = await farm.client.retryTask(id);
  await farm.muster("run", "--", "true");
  expect((await farm.client.getTask(retried.id)).state).toBe("queued");
});

test("so does a bot that has an admin token, but not one that can read another server's", async () => {
  const farm = newFarm();
  const { client } = await withToken(farm, "submit");
  await farm.startBot("as-admin");
  const { id } = await client.submit({ pool: farm.pool, payload: { command: "true" } });
  expect((await client.explainTask(id)).message).toMatch(/user of its own/);

  const stale = scratchDirectory();
  writeFileSync(`${stale}/token`, "stale");
  await farm.startBot("apart", [], {
    env: { ...(await withToken(farm, "bot")).env, MUSTER_DATA_DIR: stale },
  });
  await farm.reaches(id, "succeeded");
  expect((await client.getTask(id)).attempts).toMatchObject([{ bot: "apart" }]);
});

test("an erased task leaves events and pending webhooks, and the documented purge takes it off the disk", async () => {
  const server = await spawnServer({ dataDir: `${scratchDirectory()}/.muster` });
  onTestFinished(async () => void (await server.stop()));
  const { client, pool, submit } = farmOn(server);
  // The server answers a webhook with 404, so it stays pending.
  await client.patchPool(pool, { webhook: { url: `${server.url}/hook`, secret: btoa("x".repeat(32)) } });
  const id = await submit({ name: SECRET, tags: { leak: SECRET }, payload: SECRET, secrets: { A: SECRET } });
  await client.cancelTask(id);
  await client.deleteTask(id);
  const later = await submit();

  const replay = await rawConnection(
    server.url,
    requestHead(`GET /v1/events?pool=${pool}`, server.token, "Last-Event-ID: 0"),
  );
  await expect.poll(replay.soFar).toContain(later);
  expect(replay.soFar()).not.toContain(SECRET);

  const isOnDisk = () =>
    readdirSync(server.dataDir, { recursive: true })
      .map((name) => `${server.dataDir}/${name}`)
      .some(
        (path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(SECRET),
      );
  expect(isOnDisk()).toBe(true);
  const purge = /^redis-cli .*BGREWRITEAOF/m.exec(readFileSync("docs/security.md", "utf8"))![0];
  const uncompressed = "redis-cli -s ~/.muster/redis.sock CONFIG SET rdbcompression no";
  await launch("sh", ["-ec", `${uncompressed}; ${purge}`], { env: { HOME: `${server.dataDir}/..` } }).ended;
  await eventually(() => expect(isOnDisk()).toBe(false));
});
