/** A refusal by the server, or a failure to get an answer from it. */
export class MusterError extends Error {
  override readonly name = "MusterError";
  /** The server's error code; `unreachable` with no reply; `unexpected_reply` if something else answered. */
  readonly code: string;
  /** The HTTP status, or 0 with no reply. */
  readonly status: number;
  readonly retryAfterSecs: number | undefined;

  constructor(
    message: string,
    details: { code: string; status: number; retryAfterSecs?: number; cause?: unknown },
  ) {
    super(message, { cause: details.cause });
    this.code = details.code;
    this.status = details.status;
    this.retryAfterSecs = details.retryAfterSecs;
  }
}

export const hasCode = (error: unknown, ...codes: string[]): error is MusterError =>
  error instanceof MusterError && codes.includes(error.code);

/** The system's code for a failed connection, such as ECONNREFUSED. `fetch` keeps it one level down. */
export function systemCode(error: unknown): string | undefined {
  const { code, cause } = (error ?? {}) as { code?: unknown; cause?: unknown };
  return typeof code === "string" ? code : cause ? systemCode(cause) : undefined;
}

export function unreachable(url: string, cause: unknown): MusterError {
  const why = (cause as Error).message?.split("\n")[0] || systemCode(cause);
  return new MusterError(`Cannot reach the server at ${url} (${why}).`, {
    code: "unreachable",
    status: 0,
    cause,
  });
}

export function unexpectedReply(url: string, status: number, retryAfterSecs?: number): MusterError {
  const message = `${url} answered with HTTP ${status}, and not as a Muster server does.`;
  return new MusterError(message, { code: "unexpected_reply", status, retryAfterSecs });
}
