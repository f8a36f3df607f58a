import { deletePool, getPool, pageOfKeys, patchPool } from "../../pools/index.ts";
import { poolName } from "../../protocol/fields.ts";
import { PageQuery, parse, Pool, PoolPage, PoolPatch } from "../../protocol/index.ts";
import type { Call } from "../call.ts";
import { route } from "../route.ts";

const thePool = (call: Call): string =>
  call.allowed({ pool: parse(poolName, call.param("pool"), "The pool's name") }).pool;

export const poolRoutes = [
  route({
    id: "listPools",
    method: "GET",
    url: "/v1/pools",
    summary: "List pools",
    query: PageQuery,
    replies: { 200: { description: "The pools that the token may use, by name.", schema: PoolPage } },
    async handle(call) {
      const { items, nextCursor } = pageOfKeys(await call.visiblePools(), call.query);
      return { items: await Promise.all(items.map((pool) => getPool(call.scheduler, pool))), nextCursor };
    },
  }),
  route({
    id: "getPool",
    method: "GET",
    url: "/v1/pools/:pool",
    summary: "Read a pool's settings",
    replies: { 200: { description: "The pool.", schema: Pool } },
    handle: (call) => getPool(call.scheduler, thePool(call)),
  }),
  route({
    id: "patchPool",
    method: "PATCH",
    url: "/v1/pools/:pool",
    summary: "Change a pool's settings",
    description: "Makes the pool if it is new.",
    body: PoolPatch,
    replies: { 200: { description: "The pool, as every server now applies it.", schema: Pool } },
    errors: ["wrong_state"],
    audit: (call) => ({
      pool: thePool(call),
      patch: { ...call.body, webhook: call.body.webhook && "changed", ifCurrent: undefined },
    }),
    handle: (call) => patchPool(call.scheduler, thePool(call), call.body),
  }),
  route({
    id: "deletePool",
    method: "DELETE",
    url: "/v1/pools/:pool",
    summary: "Erase a pool",
    description: "Every task in it must have ended.",
    replies: { 204: { description: "Erased." } },
    errors: ["wrong_state"],
    audit: (call) => ({ pool: thePool(call) }),
    handle: (call) => deletePool(call.scheduler, thePool(call)),
  }),
];
