// A poll on the server that it came to: into the core's terms, and its answer back into JSON.
import { randomFillSync } from "node:crypto";
import { registrationOf } from "../../core/fleet/registration.ts";
import type { Report } from "../../core/tasks/leases.ts";
import { toMs } from "../../core/units.ts";
import {
  type FinishedVerdict,
  type JsonText,
  parseLease,
  type PollRequest,
  Problem,
} from "../../protocol/index.ts";
import type { Caller } from "../request.ts";
import type { Scheduler } from "../scheduler.ts";
import { finish, reportOf } from "./leases.ts";
import { polling, type PollOperationInput } from "./poll.ts";

const SECRET_BYTES = 15;
const randomness = Buffer.alloc(SECRET_BYTES * 256);
let unused = 0;

/** The random part of a lease. Drawn in bulk, since one draw costs as much as hundreds. */
function newSecret(): string {
  if (unused === 0) unused = randomFillSync(randomness).length;
  unused -= SECRET_BYTES;
  return randomness.toString("base64url", unused, unused + SECRET_BYTES);
}

function inputOf(request: PollRequest, reports: Report[]): PollOperationInput {
  const { maxTasks, claimId, leave } = request;
  return Object.assign(registrationOf(request), {
    maxTasks,
    secret: newSecret(),
    leaseMs: toMs(request.leaseSecs),
    claimId,
    queue: request.queue?.id,
    task: request.task?.id,
    reports,
    leave,
  });
}

function refuse(verdict: FinishedVerdict): void {
  Object.assign(verdict, { accepted: false, code: "lease_lost", warning: undefined });
}

/** Each result is judged alone. Those for the poll's own pool go with it, and any others go first. */
export async function poll(scheduler: Scheduler, request: PollRequest, caller: Caller): Promise<JsonText> {
  const verdicts: FinishedVerdict[] = [];
  const own: FinishedVerdict[] = [];
  const reports: Report[] = [];
  const elsewhere: Promise<unknown>[] = [];
  let bytes = 0;
  for (const entry of request.finished.splice(0)) {
    const lease = parseLease(entry.lease);
    const verdict: FinishedVerdict = {
      lease: entry.lease,
      accepted: true,
      code: null,
      warning: entry.resultDropped,
    };
    verdicts.push(verdict);
    if (!lease) refuse(verdict);
    else if (lease.pool === request.pool) {
      own.push(verdict);
      reports.push(reportOf(lease, entry));
      bytes += entry.result?.length ?? 0;
    } else {
      const isLost = (error: unknown): boolean => error instanceof Problem && error.code === "lease_lost";
      elsewhere.push(
        finish(scheduler, lease, entry).catch((error) =>
          isLost(error) ? refuse(verdict) : Promise.reject(error),
        ),
      );
    }
  }
  if (elsewhere.length > 0) await Promise.all(elsewhere);

  const input = inputOf(request, reports.splice(0));
  const options = { caller, waitMs: toMs(request.waitSecs), bytes: bytes + input.profile.length };
  const { tasks, idle, lost } = await scheduler.run(request.pool, polling, input, options);
  for (const place of lost) refuse(own[place]!);
  return `{"tasks":[${tasks}],"finished":${verdicts.length === 0 ? "[]" : JSON.stringify(verdicts)},"idle":${idle ? `"${idle}"` : "null"}}`;
}
