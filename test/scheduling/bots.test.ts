import { describe, expect } from "vitest";
import { bodyOf, idsOf, it, type Pool, refusal } from "./pool.ts";

describe("a bot's record", () => {
  it("shows what it has and holds, under a name of any case", async ({ pool }) => {
    const id = await pool.submit({ cost: 1.5 });
    await pool.take("Mac-1", { dimensions: { os: "macos" }, capacity: 4 });
    expect(await pool.bot("MAC-1")).toMatchObject({
      bot: "mac-1",
      state: "busy",
      dimensions: { id: ["mac-1"], os: ["macos"] },
      capacity: 4,
      used: 1.5,
      tasks: [id],
      lastSeenAt: pool.timeIn(0),
    });
  });

  it("is listed by state, page by page", async ({ pool }) => {
    await pool.register("gone");
    await pool.advance(121);
    await pool.submit();
    await pool.take("busy");
    for (const bot of ["idle-1", "idle-2", "drained"]) await pool.register(bot);
    await pool.drain("drained");
    const listed = async (query: string) =>
      (await pool.list("bots", `limit=2${query}`)).map(({ bot }) => bot).sort();
    expect(await listed("")).toEqual(["busy", "drained", "gone", "idle-1", "idle-2"]);
    expect(await listed("&state=idle")).toEqual(["idle-1", "idle-2"]);
    expect(await listed("&state=offline")).toEqual(["gone"]);
    expect((await pool.stats()).bots).toMatchObject({ idle: 2, busy: 1, draining: 1, offline: 1 });
  });

  it("is found by need, by words and by cooling off", async ({ pool }) => {
    await pool.register("mac-1", { dimensions: { os: "macos", cores: 8, "ci:tier": "gold" } });
    await pool.register("mac-2", { dimensions: { os: "macos", cores: 4 } });
    await pool.register("big-1", { dimensions: { os: "linux", cores: 64 } });
    await pool.fill(3, () => ({ dimensions: { id: "mac-2" }, maxAttempts: 1 }));
    for (let faults = 0; faults < 3; faults++) {
      const { lease } = await pool.take("mac-2", { dimensions: { os: "macos", cores: 4 } });
      await bodyOf(pool.send.finish(lease, "bot_error"));
    }
    const found = {
      "dimension=OS:macOS": "mac-1 mac-2",
      "dimension=cores:>=8&dimension=cores:<64": "mac-1",
      "dimension=id:mac-2|big-1": "big-1 mac-2",
      'dimension="ci:tier":gold': "mac-1",
      "dimension=os:mac": "",
      "search=-1": "big-1 mac-1",
      "search= OS = mac, -2": "mac-2",
      "search=cores:6": "big-1",
      "search=mac linux": "",
      "search=mac&dimension=cores:8&state=idle": "mac-1",
      coolingOff: "mac-2",
      "coolingOff=false": "big-1 mac-1",
    };
    for (const [query, names] of Object.entries(found)) {
      const bots = await pool.list("bots", `limit=1&${encodeURI(query)}`);
      expect(bots.map(({ bot }) => bot).join(" "), query).toBe(names);
    }
  });

  it("goes offline after botTimeoutSecs, unless it holds a lease", async ({ pool }) => {
    await pool.configure({ botTimeoutSecs: 30 });
    await pool.submit();
    await pool.take("working");
    await pool.register("silent");
    await pool.advance(29);
    expect((await pool.bot("silent")).state).toBe("idle");
    await pool.advance(2);
    expect([(await pool.bot("silent")).state, (await pool.bot("working")).state]).toEqual([
      "offline",
      "busy",
    ]);
    await pool.register("silent");
    expect((await pool.bot("silent")).state).toBe("idle");
  });

  it("follows a new botTimeoutSecs at once", async ({ pool }) => {
    await pool.register("a");
    await pool.configure({ botTimeoutSecs: 10 });
    await pool.advance(11);
    expect((await pool.bot("a")).state).toBe("offline");
  });

  it("is forgotten after a day offline, or 30 if drained", async ({ pool }) => {
    for (const bot of ["plain", "drained"]) await pool.register(bot);
    await pool.drain("drained");
    await pool.advance(121);
    await pool.advance(86_000);
    expect(await pool.list("bots")).toHaveLength(2);
    await pool.advance(600);
    expect(await pool.list("bots")).toMatchObject([{ bot: "drained" }]);
    await pool.advance(29 * 86_400);
    expect(await pool.list("bots")).toEqual([]);
  });

  it("is not found for a bot that never polled", async ({ pool, muster }) => {
    await pool.register("a");
    await refusal(muster.get(pool.inPool("/v1/bots/b")), 404, "not_found");
    await refusal(muster.post(pool.inPool("/v1/bots/b/drain")), 404, "not_found");
    await refusal(muster.del(pool.inPool("/v1/bots/b")), 404, "not_found");
  });
});

describe("draining", () => {
  it("lets a bot finish what it holds and gives it nothing new until a resume", async ({ pool }) => {
    const [held, next] = await pool.fill(2);
    const { lease } = await pool.take("a", { capacity: 2 });
    expect(await pool.drain("a", "disk swap")).toMatchObject({
      state: "draining",
      tasks: [held],
      drain: { by: expect.any(String), at: pool.timeIn(0), reason: "disk swap" },
    });
    expect(await pool.idle("a", { capacity: 2 })).toBe("draining");
    expect((await pool.finish(lease)).state).toBe("succeeded");
    expect(await pool.resume("a")).toMatchObject({ state: "idle", drain: null });
    expect(await pool.take("a")).toMatchObject({ id: next });
  });

  it("holds for a poll already parked on another server", async ({ pool, second }) => {
    const parked = await second.park("a", { waitSecs: 1 });
    await pool.drain("a");
    const id = await second.submit();
    expect(await parked.reply).toMatchObject({ tasks: [], idle: "draining" });
    expect(await pool.status(id)).toBe("queued");
  });

  it("passes a task on to the next parked bot", async ({ pool, second }) => {
    await second.park("a");
    const next = await second.park("b");
    await pool.drain("a");
    const id = await second.submit();
    expect(await next.ids()).toEqual([id]);
  });

  it("outlasts a restart of the bot", async ({ pool }) => {
    await pool.register("a", { session: "1" });
    await pool.drain("a");
    await pool.advance(200);
    expect(await pool.idle("a", { session: "2" })).toBe("draining");
  });

  it("lasts as long as a bot says that it is unhealthy", async ({ pool }) => {
    await pool.submit();
    expect(await pool.idle("a", { unhealthy: "disk full" })).toBe("draining");
    expect(await pool.bot("a")).toMatchObject({ state: "draining", unhealthy: "disk full" });
    await pool.take("a");
  });
});

describe("a new session", () => {
  it("ends the old one's attempts as lost, and the old one is refused", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a", { session: "old" });
    expect(await pool.take("a", { session: "new" })).toMatchObject({ id, attempt: 2 });
    expect((await pool.task(id)).attempts[0].outcome).toBe("bot_lost");
    await refusal(pool.send.poll("a", { session: "old" }), 409, "bot_replaced");
    await refusal(pool.send.heartbeat(lease), 409, "lease_lost");
  });

  it("keeps tasks from the old one's parked poll", async ({ pool, second }) => {
    const old = second.send.poll("a", { session: "old", waitSecs: 10 });
    await second.server.parked(1);
    await pool.register("a", { session: "new" });
    const id = await pool.submit();
    await refusal(old, 409, "bot_replaced");
    expect(await pool.take("a", { session: "new" })).toMatchObject({ id, attempt: 1 });
  });
});

describe("a bot that goes", () => {
  it("by leaving reports, releases the rest unspent, and is forgotten", async ({ pool }) => {
    const ids = await pool.fill(2);
    const [{ lease }] = await pool.takeAll("a");
    const reply = await pool.poll("a", {
      leave: true,
      waitSecs: 300,
      finished: [{ lease, outcome: "succeeded" }],
    });
    expect(reply.tasks).toEqual([]);
    expect(await pool.statuses(ids)).toEqual(["succeeded", "queued"]);
    expect(await pool.list("bots")).toEqual([]);
    expect(await pool.take("b")).toMatchObject({ attempt: 1 });
  });

  it("by removal loses its attempts and frees its group's budget", async ({ pool }) => {
    await pool.configure({ groups: { all: { dimensions: {}, budget: 2 } } });
    const ids = await pool.batch([{ maxAttempts: 1 }, {}]);
    await pool.takeAll("a");
    await pool.removeBot("a");
    expect(await pool.statuses(ids)).toEqual(["failed: bot_lost", "queued"]);
    expect(await pool.stats()).toMatchObject({
      capacity: { total: 0, used: 0 },
      groups: [{ running: 0, used: 0 }],
    });
  });
});

describe("a retry", () => {
  it("is kept for a busy bot rather than the one that failed it", async ({ pool }) => {
    const [, id, other] = await pool.fill(3);
    const busy = await pool.take("b");
    const { lease } = await pool.take("a");
    const reply = await bodyOf(pool.send.poll("a", { finished: [{ lease, outcome: "bot_error" }] }));
    expect(idsOf(reply.tasks)).toEqual([other]);
    await pool.finish(busy.lease);
    expect(await pool.take("b")).toMatchObject({ id, attempt: 2 });
  });

  it("goes back to that bot when no other could take it", async ({ pool }) => {
    await pool.register("wrong-os", { dimensions: { os: "macos" } });
    await pool.register("too-small", { dimensions: { os: "linux" }, capacity: 1 });
    const id = await pool.submit({ dimensions: { os: "linux" }, cost: 2 });
    const linux = { dimensions: { os: "linux" } };
    const { lease } = await pool.take("a", linux);
    expect(await pool.take("a", { ...linux, finished: [{ lease, outcome: "bot_error" }] })).toMatchObject({
      id,
    });
  });

  it("is withheld for botTimeoutSecs at most", async ({ pool }) => {
    const [, id] = await pool.fill(2);
    await pool.take("b");
    await pool.run("a", "bot_error");
    await pool.advance(119);
    expect(await pool.idle("a")).toBe("no_work");
    await pool.advance(1);
    expect(await pool.take("a")).toMatchObject({ id });
  });
});

describe("cooling off", () => {
  async function breakDown(pool: Pool, errors: number) {
    await pool.fill(20, () => ({ maxAttempts: 1 }));
    for (let error = 0; error < errors; error++) await pool.run("a", "bot_error");
  }

  it("starts at the third error in a row, and doubles up to ten minutes", async ({ pool }) => {
    await breakDown(pool, 3);
    for (const secs of [10, 20, 40, 80, 160, 320, 600, 600]) {
      expect((await pool.bot("a")).coolingUntil).toBe(pool.timeIn(secs));
      await pool.advance(secs - 1);
      expect(await pool.idle("a")).toBe("cooling_off");
      await pool.advance(1);
      await pool.run("a", "bot_error");
    }
    expect((await pool.stats()).bots.coolingOff).toBe(1);
  });

  it.for(["succeeded", "failed"])("counts afresh after a task that %s", async (outcome, { pool }) => {
    await breakDown(pool, 2);
    await pool.run("a", outcome);
    await breakDown(pool, 2);
    expect(await pool.idle("a")).toBeNull();
  });

  it("ends with a resume", async ({ pool }) => {
    await breakDown(pool, 3);
    expect(await pool.resume("a")).toMatchObject({ coolingUntil: null });
    expect(await pool.idle("a")).toBeNull();
  });
});
