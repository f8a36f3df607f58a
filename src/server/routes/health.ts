import { z } from "zod";
import { Problem } from "../../protocol/problem.ts";
import { route } from "../route.ts";

const Health = z.object({ status: z.literal("ok") });

export const healthRoutes = [
  route({
    id: "checkHealth",
    method: "GET",
    url: "/healthz",
    summary: "Check that the process runs",
    replies: { 200: { description: "It runs, whatever the state of Redis.", schema: Health } },
    handle: () => ({ status: "ok" }),
  }),
  route({
    id: "checkReady",
    method: "GET",
    url: "/readyz",
    summary: "Check that the server can take requests",
    replies: {
      200: { description: "Redis takes writes and the server is not shutting down.", schema: Health },
    },
    errors: ["store_unavailable", "shutting_down"],
    async handle({ services: { load, redis } }) {
      load.checkOpen();
      if (await redis.isReady()) return { status: "ok" };
      throw new Problem(
        "store_unavailable",
        "Redis does not answer, or cannot take writes: see the server's log.",
      );
    },
  }),
];
