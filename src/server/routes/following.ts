import { followEvents } from "../../pools/index.ts";
import { EventsQuery, ReadOutputQuery } from "../../protocol/index.ts";
import { streamEvents } from "../event-stream.ts";
import { followOutput } from "../output-waits.ts";
import { route, TEXT_TYPE } from "../route.ts";

export const followingRoutes = [
  route({
    id: "readOutput",
    method: "GET",
    url: "/v1/tasks/:id/output",
    summary: "Read or follow a task's output",
    query: ReadOutputQuery,
    replies: {
      200: {
        description: "The output from `offset` on.",
        text: "text/plain",
        headers: {
          "Muster-Attempt": "The attempt that wrote it.",
          "Muster-Offset": "Where it starts; past the offset asked for when bytes were dropped.",
          "Muster-Next-Offset": "The `offset` for the next read.",
          "Muster-Complete": "`true` once the attempt has ended and nothing is left to read.",
        },
      },
    },
    async handle(call) {
      const output = await call.watching(call.query.waitSecs, () => followOutput(call));
      call.reply.headers({
        "content-type": TEXT_TYPE,
        "x-content-type-options": "nosniff",
        "muster-attempt": output.attempt,
        "muster-offset": output.offset,
        "muster-next-offset": output.nextOffset,
        "muster-complete": String(output.complete),
      });
      return output.bytes;
    },
  }),
  route({
    id: "followEvents",
    method: "GET",
    url: "/v1/events",
    summary: "Follow changes of task state",
    query: EventsQuery,
    headers: { "Last-Event-ID": "Resume after this event." },
    replies: {
      200: {
        description:
          "Server-sent events. The data of a `task` event is a TaskEvent; a `gap` event says that some are no longer kept.",
        text: "text/event-stream",
        headers: { "Muster-Event-Id": "The id to resume from, until the first event brings another." },
      },
    },
    handle(call) {
      const after = (call.request.headers["last-event-id"] as string | undefined) || undefined;
      const filter = { ...call.allowed(call.query), after };
      return call.watching(Infinity, async () =>
        streamEvents(call, await followEvents(call.scheduler, filter, call)),
      );
    },
  }),
];
