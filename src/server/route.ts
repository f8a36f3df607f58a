import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { LARGE_REQUEST_BYTES } from "../pools/index.ts";
import {
  NoFields,
  NoQuery,
  parse,
  parseBody,
  type PollRequest,
  type ProblemCode,
} from "../protocol/index.ts";
import { accessOf, checkRole } from "./access.ts";
import { recordAction } from "./audit.ts";
import { invalidToken } from "./authenticator.ts";
import { declaredBytes, decodeText, readBytes } from "./body.ts";
import { Call, type Services } from "./call.ts";
import { withOthersOfThisTurn } from "./gathering.ts";
import { asProblem, sendProblem } from "./problems.ts";
import { encode, type Encoded, readWithinShare, sendReply } from "./replies.ts";
import { isReport } from "./request-rates.ts";

export interface ReplyDoc {
  description: string;
  /** Of a JSON body. */
  schema?: z.ZodType;
  /** The media type of a body that is text. */
  text?: string;
  headers?: Record<string, string>;
}

/** A route: how it is parsed, documented and answered. Its role is in the access table. */
export interface Route<Query = unknown, Body = unknown> {
  id: string;
  method: "GET" | "POST" | "PATCH" | "DELETE";
  url: string;
  summary: string;
  description?: string;
  query?: z.ZodType<Query>;
  /** RAW_BODY for bytes. */
  body?: z.ZodType<Body>;
  /** Reads a large body in place of the schema, while other requests go on. */
  readLarge?(text: string): Promise<Body>;
  /** Request headers that it reads, with what they mean. */
  headers?: Record<string, string>;
  /** By status. The lowest is sent unless the handler sets another. */
  replies: Record<number, ReplyDoc>;
  /** Beyond those that any route may give. */
  errors?: ProblemCode[];
  /** Called for every task, so its schema is compiled. */
  hot?: boolean;
  /** It lets running work end, so it has a share of bytes apart from its token's other requests. */
  urgent?: boolean;
  /** It moves files: its bytes have a room of their own, for which it waits before its body is read. */
  transfer?: boolean;
  /** Puts it in the audit log, with these fields. Never a secret, nor what an erasure should remove. */
  audit?(call: Call<Query, Body>, answer: never): object;
  /** A string is sent as it is, as JSON unless the handler sets another type. A GET may be run twice. */
  handle(call: Call<Query, Body>): unknown;
}

export const RAW_BODY = z.instanceof(Buffer);
export { JSON_TYPE } from "./replies.ts";
export const TEXT_TYPE = "text/plain; charset=utf-8";

export const route = <Query, Body>(definition: Route<Query, Body>): Route => definition as Route;

function bodyReader({ body = NoFields, hot, method }: Route): (bytes: Buffer) => unknown {
  if (body === RAW_BODY) return (bytes) => bytes;
  const schema = hot ? z.compile(body) : body;
  return (bytes) => parseBody(schema, decodeText(bytes), method === "PATCH");
}

const isPaged = ({ replies }: Route): boolean =>
  replies[200]?.schema instanceof z.ZodObject && "nextCursor" in replies[200].schema.shape;

function reader(route: Route): (call: Call) => Promise<Encoded> {
  const read = async (call: Call): Promise<Encoded> => encode(await route.handle(call));
  return isPaged(route) ? (call) => call.inTurn(() => read(call)) : read;
}

async function handleAndRecord(route: Route, call: Call): Promise<unknown> {
  const answer = await route.handle(call);
  await recordAction(call, route.id, route.audit!(call, answer as never));
  return answer;
}

/** The steps of every request, in order: the cheap refusals come before the body is read. */
function answerer(route: Route, { authenticator, rates }: Services): (call: Call) => Promise<unknown> {
  const access = accessOf(route.method, route.url);
  if (access === "public") return async (call) => route.handle(call);
  if (access === "job")
    return async (call) => {
      call.query = parse(route.query ?? NoQuery, call.request.query, "The query");
      return route.handle(call);
    };
  // A rate must never cost a running task its lease or its files. Only its body tells whether a poll reports on one.
  const isPoll = route.id === "poll";
  const isRated = !isPoll && !route.transfer && !route.url.includes(":lease");
  const readBody = route.method === "GET" ? undefined : bodyReader(route);
  const read = reader(route);

  return async (call) => {
    const { headers, query, raw } = call.request;
    const proof = authenticator.authenticate(headers.authorization);
    const grant = (call.grant = proof instanceof Promise ? await proof : proof);
    if (isRated) rates.charge(call);
    checkRole(grant, access);
    if (route.query || raw.url!.includes("?")) call.query = parse(route.query ?? NoQuery, query, "The query");
    if (grant.revoked) throw invalidToken();
    if (grant.id !== undefined) grant.waits.add(call);
    if (!readBody) return readWithinShare(call, read);
    if (route.transfer) await call.waitToHold(declaredBytes(raw));
    const bytes = await readBytes(call);
    call.isLarge = bytes.length > LARGE_REQUEST_BYTES;
    call.body = call.isLarge && route.readLarge ? await route.readLarge(decodeText(bytes)) : readBody(bytes);
    if (grant.revoked) throw invalidToken();
    if (isPoll && !isReport(call.body as PollRequest)) rates.charge(call);
    // Parked polls have a limit of their own, and a fleet's must not use up the share of its one token.
    if ((call.body as { waitSecs?: number }).waitSecs) call.release();
    return route.audit ? handleAndRecord(route, call) : route.handle(call);
  };
}

export function addRoute(app: FastifyInstance, route: Route, services: Services): void {
  const { load, log } = services;
  const name = `${route.method} ${route.url}`;
  const status = Number(Object.keys(route.replies)[0]);
  const answer = answerer(route, services);
  const tally = services.metrics.http.tallyFor(route.method, route.url);

  function conclude(call: Call, send: () => void): void {
    const { reply, grant } = call;
    if (grant?.id !== undefined) grant.waits.delete(call);
    if (load.closing && !reply.sent) reply.header("connection", "close");
    if (reply.sent) call.release();
    else send();
    tally.count(reply.statusCode, call.startedMs);
    // The pattern stands in for the URL, which may hold a lease.
    if (log.isLevelEnabled("debug"))
      log.debug({ route: name, status: reply.statusCode, token: grant?.name }, "request");
  }

  function succeed(call: Call, body: unknown): void {
    const encoded = encode(body);
    conclude(call, () => sendReply(call, encoded));
  }

  function fail(call: Call, error: unknown): void {
    const problem = asProblem(error, name, log);
    call.release();
    conclude(call, () => sendProblem(call.reply, problem));
  }

  app.route({
    method: route.method,
    url: route.url,
    exposeHeadRoute: accessOf(route.method, route.url) === "public",
    handler(request, reply) {
      const call = new Call(services, request, reply.code(status), route);
      (route.hot ? withOthersOfThisTurn().then(() => answer(call)) : answer(call))
        .then((body) => succeed(call, body))
        .catch((error) => fail(call, error));
    },
  });
}
