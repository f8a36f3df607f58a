import { backlog, getQueue, history, listQueues, poolSeries, poolStats } from "../../pools/index.ts";
import {
  Backlog,
  BacklogQuery,
  HistoryPage,
  HistoryQuery,
  ListQueuesQuery,
  QueueDetail,
  QueuePage,
  Series,
  SeriesQuery,
  Stats,
  StatsQuery,
} from "../../protocol/index.ts";
import { route, TEXT_TYPE } from "../route.ts";
import { statsText } from "../stats-text.ts";

export const insightRoutes = [
  route({
    id: "getStats",
    method: "GET",
    url: "/v1/stats",
    summary: "Count tasks, bots and queues",
    query: StatsQuery,
    replies: { 200: { description: "Exact counts for each pool.", schema: Stats, text: "text/plain" } },
    async handle(call) {
      const { pool, format } = call.query;
      const names = pool === undefined ? await call.visiblePools() : [call.allowed({ pool }).pool];
      const pools = await Promise.all(names.map((name) => poolStats(call.scheduler, name)));
      if (format === "json") return { pools };
      call.reply.type(TEXT_TYPE);
      return statsText(pools);
    },
  }),
  route({
    id: "getSeries",
    method: "GET",
    url: "/v1/stats/series",
    summary: "Chart a pool's last day",
    query: SeriesQuery,
    replies: { 200: { description: "Counts over time.", schema: Series } },
    handle: (call) => poolSeries(call.scheduler, call.allowed(call.query).pool, call.query),
  }),
  route({
    id: "listQueues",
    method: "GET",
    url: "/v1/queues",
    summary: "List queues",
    query: ListQueuesQuery,
    replies: { 200: { description: "One queue for each set of needs.", schema: QueuePage } },
    handle: (call) => listQueues(call.scheduler, call.allowed(call.query)),
  }),
  route({
    id: "getQueue",
    method: "GET",
    url: "/v1/queues/:id",
    summary: "Read a queue",
    replies: { 200: { description: "The queue, with its recent waits.", schema: QueueDetail } },
    handle: (call) => getQueue(call.scheduler, call.queue()),
  }),
  route({
    id: "getBacklog",
    method: "GET",
    url: "/v1/backlog",
    summary: "Measure the work for a kind of bot",
    description: "An autoscaler can scale on `demand` alone.",
    query: BacklogQuery,
    replies: { 200: { description: "The work that such a bot could do.", schema: Backlog } },
    handle: (call) => backlog(call.scheduler, call.allowed(call.query)),
  }),
  route({
    id: "getHistory",
    method: "GET",
    url: "/v1/history",
    summary: "List recent placements",
    query: HistoryQuery,
    replies: { 200: { description: "Newest first, of the last 1,000.", schema: HistoryPage } },
    handle: (call) => history(call.scheduler, call.allowed(call.query)),
  }),
];
