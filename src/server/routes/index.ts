import type { Route } from "../route.ts";
import { auditRoute } from "./audit.ts";
import { botRoutes } from "./bots.ts";
import { fileRoutes } from "./files.ts";
import { followingRoutes } from "./following.ts";
import { healthRoutes } from "./health.ts";
import { insightRoutes } from "./insight.ts";
import { metricsRoute } from "./metrics.ts";
import { poolRoutes } from "./pools.ts";
import { previewRoutes } from "./previews.ts";
import { submittingRoutes } from "./submitting.ts";
import { taskRoutes } from "./tasks.ts";
import { tokenRoutes } from "./tokens.ts";
import { trustRoutes } from "./trusts.ts";
import { workingRoutes } from "./working.ts";

/** Every route of the API, under the headings of its documentation. */
export const SECTIONS: { name: string; description: string; routes: Route[] }[] = [
  {
    name: "Tasks",
    description: "Submit work, follow it and change it.",
    routes: [...submittingRoutes, ...taskRoutes, ...followingRoutes],
  },
  {
    name: "Working",
    description: "What a bot calls to take tasks and report on them.",
    routes: workingRoutes,
  },
  { name: "Files", description: "Send a task its inputs, and fetch its outputs.", routes: fileRoutes },
  { name: "Bots", description: "Look after the fleet.", routes: botRoutes },
  { name: "Previews", description: "See what a change would do, before making it.", routes: previewRoutes },
  { name: "Pools", description: "Set scheduling policy.", routes: poolRoutes },
  { name: "Insight", description: "See what waits, and for what.", routes: [...insightRoutes, metricsRoute] },
  {
    name: "Tokens",
    description: "Control access, and see who did what.",
    routes: [...tokenRoutes, ...trustRoutes, auditRoute],
  },
  { name: "Health", description: "For load balancers and supervisors.", routes: healthRoutes },
];

export const ROUTES = SECTIONS.flatMap(({ routes }) => routes);
