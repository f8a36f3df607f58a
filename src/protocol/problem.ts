export const PROBLEM_STATUS = {
  invalid_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  request_timeout: 408,
  lease_lost: 409,
  bot_replaced: 409,
  idempotency_conflict: 409,
  wrong_state: 409,
  files_missing: 409,
  too_large: 413,
  pool_full: 429,
  rate_limited: 429,
  internal_error: 500,
  store_unavailable: 503,
  files_unavailable: 503,
  store_full: 503,
  shutting_down: 503,
  overloaded: 503,
  issuer_unavailable: 503,
  files_full: 507,
} as const;

export type ProblemCode = keyof typeof PROBLEM_STATUS;

/** The RFC 9457 body of every error reply. */
export interface ProblemBody {
  type: string;
  title: string;
  status: number;
  code: ProblemCode;
  detail: string;
}

/** A refusal that the caller is meant to see. `detail` names the cause and the fix. */
export class Problem extends Error {
  readonly code: ProblemCode;
  readonly status: number;
  readonly detail: string;

  constructor(code: ProblemCode, detail: string) {
    super(detail);
    this.name = "Problem";
    this.code = code;
    this.status = PROBLEM_STATUS[code];
    this.detail = detail;
  }
}
