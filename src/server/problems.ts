import { STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { FastifyReply } from "fastify";
import type { Logger } from "pino";
import { Problem, type ProblemBody } from "../protocol/problem.ts";

export const PROBLEM_TYPE = "application/problem+json";

function problemText({ status, code, detail }: Problem): string {
  const body: ProblemBody = { type: "about:blank", title: STATUS_CODES[status]!, status, code, detail };
  return JSON.stringify(body);
}

export function sendProblem(reply: FastifyReply, problem: Problem): void {
  if (problem.status === 401) reply.header("www-authenticate", "Bearer");
  if ([429, 503].includes(problem.status) && !reply.hasHeader("retry-after"))
    reply.header("retry-after", "1");
  // As bytes, or Fastify would add a charset, which this type does not have.
  void reply
    .code(problem.status)
    .type(PROBLEM_TYPE)
    .send(Buffer.from(problemText(problem)));
}

/** Any error as a Problem. Only the stack of an unexpected one is logged: its fields may hold a request. */
export function asProblem(error: unknown, route: string | undefined, log: Logger): Problem {
  if (error instanceof Problem) return error;
  const { statusCode = 500, stack } = error as Error & { statusCode?: number };
  if (statusCode === 404) return new Problem("not_found", "There is nothing at this path.");
  if (statusCode < 500)
    return new Problem(
      "invalid_request",
      "The request's path or headers are not valid: check their length and percent-encoding.",
    );
  log.error({ route, stack }, "a request failed unexpectedly");
  return new Problem("internal_error", "The server failed unexpectedly; its log has the cause.");
}

function unreadable(code: string | undefined): Problem {
  if (code === "ERR_HTTP_REQUEST_TIMEOUT")
    return new Problem("request_timeout", "The request took too long to arrive: send it again.");
  if (code === "HPE_HEADER_OVERFLOW")
    return new Problem("too_large", "The URL and headers are over the limit of 16 KiB: shorten them.");
  return new Problem("invalid_request", "The request is not valid HTTP/1.1.");
}

/** Answers a request that never reached a route. */
export function refuseConnection(error: NodeJS.ErrnoException, socket: Duplex): void {
  if (socket.writable) {
    const problem = unreadable(error.code);
    const text = problemText(problem);
    const head = [
      `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`,
      `Content-Type: ${PROBLEM_TYPE}`,
      `Content-Length: ${Buffer.byteLength(text)}`,
      "Connection: close",
    ];
    socket.write(`${head.join("\r\n")}\r\n\r\n${text}`);
  }
  socket.destroy();
}
