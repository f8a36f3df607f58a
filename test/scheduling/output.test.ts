import { describe, expect } from "vitest";
import { bodyOf, it, type Pool, refusal, times } from "./pool.ts";

const MIB = 2 ** 20;

const upload = (pool: Pool, lease: string, text: string, query = "") =>
  pool.server.post(`/v1/leases/${lease}/output?${query}`, text);

async function read(pool: Pool, id: string, query = "") {
  const { status, headers, text } = await pool.server.get(`/v1/tasks/${id}/output?${query}`);
  expect([status, headers["content-type"]], text).toEqual([200, "text/plain; charset=utf-8"]);
  const [attempt, offset, next] = ["attempt", "offset", "next-offset"].map((name) =>
    Number(headers[`muster-${name}`]),
  );
  return { text, attempt, offset, next, complete: headers["muster-complete"] === "true" };
}

/** The whole output of an ended task, read as a follower reads it. */
async function readAll(pool: Pool, id: string) {
  let part = await read(pool, id);
  let { text } = part;
  while (!part.complete) {
    part = await read(pool, id, `offset=${part.next}`);
    text += part.text;
  }
  return text;
}

async function runPrinting(pool: Pool, text: string, outcome = "succeeded") {
  const id = await pool.submit();
  const { lease } = await pool.take("a");
  for (let offset = 0; offset < text.length; offset += 700_001)
    await bodyOf(upload(pool, lease, text.slice(offset, offset + 700_001), `offset=${offset}`));
  await pool.finish(lease, outcome);
  return id;
}

describe("output", () => {
  it("is read by byte offset, and is complete when the task ends", async ({ pool }) => {
    const id = await pool.submit();
    expect(await read(pool, id)).toMatchObject({ text: "", next: 0, complete: false });
    const { lease } = await pool.take("a");
    expect(await bodyOf(upload(pool, lease, "é1\n", "offset=0"))).toEqual({ offset: 4 });
    expect(await bodyOf(upload(pool, lease, "two\n"))).toEqual({ offset: 8 });
    expect(await read(pool, id, "offset=4")).toEqual({
      text: "two\n",
      attempt: 1,
      offset: 4,
      next: 8,
      complete: false,
    });
    await pool.finish(lease);
    expect(await read(pool, id)).toMatchObject({ text: "é1\ntwo\n", complete: true });
  });

  it("takes a repeat or an overlap once, and refuses a gap", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    for (const [text, offset] of [
      ["abc", 0],
      ["abc", 0],
      ["cde", 2],
    ] as const)
      await bodyOf(upload(pool, lease, text, `offset=${offset}`));
    expect(await refusal(upload(pool, lease, "z", "offset=9"), 400, "invalid_request")).toContain("5");
    expect((await read(pool, id)).text).toBe("abcde");
  });

  it("says how much a bot skipped", async ({ pool }) => {
    const id = await pool.submit();
    const { lease } = await pool.take("a");
    await bodyOf(upload(pool, lease, "start\n"));
    expect(await bodyOf(upload(pool, lease, "end\n", "offset=506&skip=true"))).toEqual({ offset: 510 });
    await pool.finish(lease);
    expect(await readAll(pool, id)).toMatch(/^start\n[^]*\b500\b[^]*end\n$/);
  });

  it("is kept for each attempt", async ({ pool }) => {
    const id = await runPrinting(pool, "first", "bot_error");
    const { lease } = await pool.take("a");
    await bodyOf(upload(pool, lease, "second"));
    expect(await read(pool, id)).toMatchObject({ text: "second", attempt: 2, complete: false });
    expect(await read(pool, id, "attempt=1")).toMatchObject({ text: "first", attempt: 1, complete: true });
  });

  it("is refused from a bot that has lost the task", async ({ pool }) => {
    await pool.submit();
    const { lease } = await pool.take("a", { leaseSecs: 1 });
    await pool.advance(2);
    await pool.take("b");
    await refusal(upload(pool, lease, "late"), 409, "lease_lost");
  });

  it("reaches a reader that waits on another server, from before the start", async ({ pool, second }) => {
    const id = await pool.submit();
    const firstLine = read(second, id, "waitSecs=200");
    await second.stats();
    const { lease } = await pool.take("a");
    await bodyOf(upload(pool, lease, "hello\n"));
    expect(await firstLine).toMatchObject({ text: "hello\n", complete: false });
    const end = read(second, id, "offset=6&waitSecs=200");
    await second.stats();
    await pool.finish(lease);
    expect(await end).toMatchObject({ text: "", complete: true });
  });

  it("is complete for a task that never ran", async ({ pool }) => {
    const id = await pool.submit();
    await pool.cancel(id);
    expect(await read(pool, id, "waitSecs=200")).toMatchObject({ text: "", complete: true });
  });

  const numbered = (bytes: number) => times(bytes / 16, (line) => `${line}\n`.padStart(16)).join("");

  it("of 4 MiB is kept whole", async ({ pool }) => {
    const text = numbered(4 * MIB);
    expect((await readAll(pool, await runPrinting(pool, text))) === text).toBe(true);
  });

  it("beyond that keeps its first MiB and its last three, and says how much went", async ({ pool }) => {
    const text = numbered(9 * MIB);
    const kept = await readAll(pool, await runPrinting(pool, text));
    expect([kept.startsWith(text.slice(0, MIB)), kept.endsWith(text.slice(-3 * MIB))]).toEqual([true, true]);
    expect(kept.slice(MIB, -3 * MIB).replaceAll(",", "")).toMatch(
      new RegExp(`^[^]{0,60}${5 * MIB}[^]{0,90}$`),
    );
  });
});

describe("past maxOutputBytes", () => {
  it("old successes lose their output first", async ({ pool }) => {
    await pool.configure({ maxOutputBytes: 3000 });
    const ids = [];
    for (const outcome of ["failed", "succeeded", "succeeded", "succeeded"]) {
      ids.push(await runPrinting(pool, "x".repeat(1000), outcome));
      await pool.advance(1);
    }
    const texts = await Promise.all(ids.map((id) => readAll(pool, id)));
    expect(texts.map((text) => text.includes("xxx"))).toEqual([true, false, true, true]);
    expect(texts[1]).toMatch(/1,?000 bytes/);
  });

  it("an upload is still accepted", async ({ pool }) => {
    await pool.configure({ maxOutputBytes: 10 });
    await pool.submit();
    expect(await bodyOf(upload(pool, (await pool.take("a")).lease, "x".repeat(50)))).toEqual({ offset: 50 });
  });
});
