import { pageOfKeys } from "../../pools/index.ts";
import {
  NewToken,
  normalizeName,
  type Page,
  PageQuery,
  Problem,
  TokenPage,
  TokenRequest,
  Whoami,
} from "../../protocol/index.ts";
import { route } from "../route.ts";

export function pageByAge<Item extends { id: string; createdAt: string }>(
  all: Item[],
  query: PageQuery,
): Page<Item> {
  const byAge = new Map(all.map((item) => [item.createdAt + item.id, item]));
  const { items, nextCursor } = pageOfKeys([...byAge.keys()], query);
  return { items: items.map((key) => byAge.get(key)!), nextCursor };
}

export const tokenRoutes = [
  route({
    id: "whoami",
    method: "GET",
    url: "/v1/whoami",
    summary: "See what this token may do",
    replies: { 200: { description: "The token's name, role, pools and limits.", schema: Whoami } },
    handle: ({ grant: { name, role, pools, limits }, services }): Whoami => ({
      name,
      role,
      pools,
      ...limits,
      dataDir: role === "bot" ? services.dataDir : undefined,
    }),
  }),
  route({
    id: "createToken",
    method: "POST",
    url: "/v1/tokens",
    summary: "Make a token",
    body: TokenRequest,
    replies: { 201: { description: "The token, with its secret.", schema: NewToken } },
    audit: ({ body }, { id }: NewToken) => ({ created: { id, ...body } }),
    handle({ services, body, reply }) {
      reply.header("cache-control", "no-store");
      return services.tokens.create(body);
    },
  }),
  route({
    id: "listTokens",
    method: "GET",
    url: "/v1/tokens",
    summary: "List tokens",
    query: PageQuery,
    replies: {
      200: { description: "Valid tokens, oldest first, without their secrets.", schema: TokenPage },
    },
    handle: async ({ services, query }) => pageByAge(await services.tokens.list(), query),
  }),
  route({
    id: "revokeToken",
    method: "DELETE",
    url: "/v1/tokens/:id",
    summary: "Revoke a token",
    description: "Every server refuses it within a second, and ends the requests that wait under it.",
    replies: { 204: { description: "Revoked." } },
    audit: (call) => ({ revoked: call.param("id") }),
    async handle(call) {
      const { tokens, authenticator } = call.services;
      const id = normalizeName(call.param("id"));
      // The id is not echoed: a common slip is to give the secret in its place.
      if (!(await tokens.revoke(id)))
        throw new Problem("not_found", "No token has this id: GET /v1/tokens lists the ids.");
      // An admin may revoke its own token, and is still told that it worked.
      call.grant.waits.delete(call);
      authenticator.withdraw((grant) => grant.id === id);
    },
  }),
];
