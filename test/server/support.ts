import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { type Muster, type MusterSetUp, type Reply, startMuster } from "../support/api.ts";

/** One server for a whole file. Its fields are there once the tests run. */
export function sharedMuster(setUp?: MusterSetUp): Muster {
  const muster = {} as Muster;
  beforeAll(async () => void Object.assign(muster, await startMuster(setUp)));
  afterAll(() => muster.close());
  return muster;
}

export async function ownMuster(setUp?: MusterSetUp): Promise<Muster> {
  const muster = await startMuster(setUp);
  onTestFinished(() => muster.close());
  return muster;
}

export function expectProblem(reply: Reply, status: number, code: string, detail: RegExp | string = /./) {
  expect(reply.body).toMatchObject({ status, code, detail: expect.stringMatching(detail) });
  expect([reply.status, reply.headers["content-type"]]).toEqual([status, "application/problem+json"]);
}

export async function makeToken(
  muster: Muster,
  role: string,
  more = {},
): Promise<{ id: string; token: string }> {
  const { id, token } = (await muster.post("/v1/tokens", { name: `${role}-token`, role, ...more })).body;
  return { id, token };
}

/** The options that send a request with a new token. */
export const as = async (muster: Muster, role: string, more = {}) => ({
  token: (await makeToken(muster, role, more)).token,
});

/** Submits a task and leases it to a bot of its own. */
export async function runningTask(muster: Muster, task: { pool?: string; [field: string]: unknown } = {}) {
  const { id } = (await muster.post("/v1/tasks", task)).body;
  const { tasks } = (await muster.post("/v1/poll", { bot: `for-${id}`, task: id, waitSecs: 0 })).body;
  return { id: id as string, lease: tasks[0].lease as string, bot: `for-${id}` };
}

/** Everything that a refused request must leave alone, as the API shows it. */
export async function visibleState(muster: Muster) {
  const pools = (await muster.get("/v1/pools?limit=1000")).body.items as { pool: string }[];
  const paths = pools.flatMap(({ pool }) =>
    ["tasks", "bots", "queues"].map((list) => `/v1/${list}?pool=${pool}&limit=1000`),
  );
  const replies = await Promise.all(
    [...paths, "/v1/tokens?limit=1000", "/v1/trusts", "/v1/audit?limit=1"].map((path) => muster.get(path)),
  );
  return JSON.stringify([pools, replies.map(({ body }) => body)]);
}

/** A bare connection, for what an HTTP client will not send. `received` resolves when it closes. */
export async function rawConnection(url: string, text: string) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  let received = "";
  socket.on("data", (chunk) => (received += chunk));
  const closed = new Promise<string>((resolve) => socket.on("close", () => resolve(received)));
  await once(socket, "connect");
  socket.write(text);
  return { socket, received: closed, soFar: () => received };
}

export const requestHead = (line: string, token: string, ...headers: string[]) =>
  [`${line} HTTP/1.1`, "Host: test", `Authorization: Bearer ${token}`, ...headers, "", ""].join("\r\n");
