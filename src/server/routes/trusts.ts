import {
  ExchangedToken,
  ExchangeQuery,
  normalizeName,
  PageQuery,
  Problem,
  Trust,
  TrustPage,
  TrustRequest,
} from "../../protocol/index.ts";
import { show } from "../../protocol/invalid.ts";
import { bearerOf } from "../authenticator.ts";
import { route } from "../route.ts";
import { pageByAge } from "./tokens.ts";

export const trustRoutes = [
  route({
    id: "createTrust",
    method: "POST",
    url: "/v1/trusts",
    summary: "Let a CI system's jobs get tokens",
    body: TrustRequest,
    replies: { 201: { description: "The trust.", schema: Trust } },
    errors: ["wrong_state"],
    audit: ({ body }, { id }: Trust) => ({ created: { id, ...body } }),
    handle: ({ services, body }) => services.trusts.create(body),
  }),
  route({
    id: "listTrusts",
    method: "GET",
    url: "/v1/trusts",
    summary: "List trusts",
    query: PageQuery,
    replies: { 200: { description: "Oldest first.", schema: TrustPage } },
    handle: async ({ services, query }) => pageByAge(await services.trusts.list(), query),
  }),
  route({
    id: "deleteTrust",
    method: "DELETE",
    url: "/v1/trusts/:trust",
    summary: "Delete a trust",
    description: "Its tokens end on every server within a second.",
    replies: { 204: { description: "Deleted." } },
    audit: (call) => ({ trust: normalizeName(call.param("trust")) }),
    async handle(call) {
      const { trusts, authenticator } = call.services;
      const given = call.param("trust");
      const ids = await trusts.delete(normalizeName(given));
      if (ids.length === 0)
        throw new Problem("not_found", `There is no trust ${show(given)}: GET /v1/trusts lists them.`);
      authenticator.withdraw((grant) => ids.includes(grant.id!));
    },
  }),
  route({
    id: "exchangeToken",
    method: "POST",
    url: "/v1/tokens/exchange",
    summary: "Exchange a CI job's OIDC token for a token",
    query: ExchangeQuery,
    replies: { 200: { description: "The token, and what it may do.", schema: ExchangedToken } },
    errors: ["issuer_unavailable"],
    handle({ services, request, reply, query }) {
      reply.header("cache-control", "no-store");
      return services.exchange.exchange(bearerOf(request.headers.authorization), query.trust);
    },
  }),
];
