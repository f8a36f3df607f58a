// Answers a request by the real routes and schemas, without HTTP or tokens.
import type { Caller, Scheduler } from "../../../src/pools/index.ts";
import { parse, parseLease, parseTaskId, Problem } from "../../../src/protocol/index.ts";
import type { Call } from "../../../src/server/call.ts";
import { RAW_BODY } from "../../../src/server/route.ts";
import { ROUTES } from "../../../src/server/routes/index.ts";
import type { Reply } from "../../support/api.ts";

export type Answer = Pick<Reply, "status" | "body">;

const TABLE = ROUTES.map((route) => ({
  route,
  pattern: new RegExp(`^${route.method} ${route.url.replace(/:\w+/, "([^/]+)")}$`),
})).sort((left, right) => Number(left.route.url.includes(":")) - Number(right.route.url.includes(":")));

const asJson = (value: unknown) =>
  value === undefined ? undefined : JSON.parse(typeof value === "string" ? value : JSON.stringify(value));

export async function answer(
  scheduler: Scheduler,
  caller: Caller,
  method: string,
  url: string,
  body: unknown,
): Promise<Answer> {
  const [path, query] = url.split("?");
  const line = `${method} ${path}`;
  const { route, pattern } = TABLE.find((each) => each.pattern.test(line))!;
  const param = pattern.exec(line)![1]!;
  let status = Number(Object.keys(route.replies)[0]);
  const reply = {
    code: (code: number) => ((status = code), reply),
    header: () => reply,
    headers: () => reply,
  };
  try {
    const call = {
      scheduler,
      reply,
      request: { headers: {} },
      services: { load: { checkRoomToPark() {} } },
      grant: { name: "admin", identity: "admin", role: "admin", pools: null, limits: {} },
      query: route.query && parse(route.query, Object.fromEntries(new URLSearchParams(query)), "The query"),
      body:
        route.body === RAW_BODY
          ? Buffer.from(body as string)
          : route.body && parse(route.body, asJson(body ?? {}), "The body"),
      get gone() {
        return caller.gone;
      },
      onGone: caller.onGone,
      param: () => param,
      task: () => parseTaskId(param),
      lease: () => parseLease(param),
      allowed: (target: unknown) => target,
      watching: (_secs: number, read: () => unknown) => read(),
      inTurn: (read: () => unknown) => read(),
      visiblePools: () => scheduler.poolNames(),
    };
    const output = await route.handle(call as unknown as Call);
    return { status, body: Buffer.isBuffer(output) ? output.toString() : asJson(output) };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { status: error.status, body: { code: error.code, detail: error.detail } };
  }
}
