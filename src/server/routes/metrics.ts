import { mayUsePool } from "../access.ts";
import { METRICS_TYPE } from "../metrics/index.ts";
import { route } from "../route.ts";

export const metricsRoute = route({
  id: "getMetrics",
  method: "GET",
  url: "/metrics",
  summary: "Scrape Prometheus metrics",
  urgent: true,
  replies: {
    200: { description: "For this server, and the pools that the token may see.", text: "text/plain" },
  },
  handle({ services, grant, reply }) {
    reply.type(METRICS_TYPE);
    return services.metrics.scrape((pool) => mayUsePool(grant, pool));
  },
});
