import { appendOutput, finish, heartbeat, poll, release } from "../../pools/index.ts";
import {
  AppendOutputQuery,
  AppendOutputReply,
  FinishReply,
  FinishRequest,
  HeartbeatReply,
  HeartbeatRequest,
  parseLease,
  PollReply,
  PollRequest,
  TaskStatus,
} from "../../protocol/index.ts";
import { checkBotName } from "../access.ts";
import type { Call } from "../call.ts";
import { checkReportedFiles } from "../file-checks.ts";
import { RAW_BODY, route } from "../route.ts";

function checkReportedPools(call: Call<unknown, PollRequest>): void {
  if (call.grant.pools === null) return;
  for (const { lease } of call.body.finished) call.allowed(parseLease(lease) ?? call.body);
}

export const workingRoutes = [
  route({
    id: "poll",
    method: "POST",
    url: "/v1/poll",
    summary: "Report results and wait for work",
    description: "A bot's first poll registers it.",
    body: PollRequest,
    replies: {
      200: { description: "The tasks that it now holds, or why there are none.", schema: PollReply },
    },
    errors: ["bot_replaced"],
    hot: true,
    handle(call) {
      const request = call.allowed(call.body);
      checkBotName(call.grant, request.bot);
      checkReportedPools(call);
      if (request.waitSecs > 0 && request.maxTasks > 0) call.services.load.checkRoomToPark();
      if (!request.finished.some(({ files }) => files)) return poll(call.scheduler, request, call);
      const checks = request.finished.map((report) =>
        checkReportedFiles(call, (parseLease(report.lease) ?? request).pool, report),
      );
      return Promise.all(checks).then(() => poll(call.scheduler, request, call));
    },
  }),
  route({
    id: "heartbeat",
    method: "POST",
    url: "/v1/leases/:lease/heartbeat",
    summary: "Extend a lease",
    body: HeartbeatRequest,
    replies: {
      200: { description: "Extended. After a `stop` it is not extended again.", schema: HeartbeatReply },
    },
    errors: ["lease_lost"],
    urgent: true,
    handle: (call) => heartbeat(call.scheduler, call.lease(), call.body, call),
  }),
  route({
    id: "finish",
    method: "POST",
    url: "/v1/leases/:lease/finish",
    summary: "Report how an attempt ended",
    description: "Safe to repeat.",
    body: FinishRequest,
    replies: { 200: { description: "The task's state now.", schema: FinishReply } },
    errors: ["lease_lost"],
    hot: true,
    urgent: true,
    handle(call) {
      const { scheduler, body } = call;
      const lease = call.lease();
      if (!body.files) return finish(scheduler, lease, body);
      return checkReportedFiles(call, lease.pool, body).then(() => finish(scheduler, lease, body));
    },
  }),
  route({
    id: "release",
    method: "POST",
    url: "/v1/leases/:lease/release",
    summary: "Give a task back",
    description: "It keeps its place in the queue, and the attempt is not counted.",
    replies: { 200: { description: "The task's state now.", schema: TaskStatus } },
    errors: ["lease_lost"],
    urgent: true,
    handle: (call) => release(call.scheduler, call.lease()),
  }),
  route({
    id: "appendOutput",
    method: "POST",
    url: "/v1/leases/:lease/output",
    summary: "Upload an attempt's output",
    query: AppendOutputQuery,
    body: RAW_BODY,
    replies: { 200: { description: "Taken.", schema: AppendOutputReply } },
    errors: ["lease_lost"],
    handle: (call) => appendOutput(call.scheduler, call.lease(), call.query, call.body),
  }),
];
