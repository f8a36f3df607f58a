import { z } from "zod";
import {
  fields,
  label,
  listOf,
  name,
  oneOf,
  pageOf,
  poolName,
  positiveSecs,
  reading,
  time,
  wholeNumber,
} from "./fields.ts";
import { Invalid } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { priority } from "./task-request.ts";

export const Role = z.enum(["read", "submit", "bot", "admin"]);
export type Role = z.output<typeof Role>;

export const TokenLimits = z.object({
  owner: z.string().optional().describe("The owner of every task that it submits."),
  bestPriority: priority
    .optional()
    .describe("The lowest `priority` that it may give. It may not use `front`."),
  maxWaiting: wholeNumber(1, LIMITS.amount)
    .optional()
    .describe("The most tasks that it may have waiting in a pool."),
  requestsPerSec: z
    .number()
    .min(0.001)
    .max(LIMITS.amount)
    .optional()
    .describe("On each server, in bursts of up to a second's worth. Reports on running tasks do not count."),
  bots: z.string().optional().describe("The names that it may poll under, such as `mac-*`."),
});
export type TokenLimits = z.output<typeof TokenLimits>;

const ROLES_LIMITED_BY: Record<keyof TokenLimits | "ownerClaim", Role[]> = {
  ownerClaim: ["submit", "admin"],
  owner: ["submit", "admin"],
  bestPriority: ["submit", "admin"],
  maxWaiting: ["submit", "admin"],
  requestsPerSec: Role.options,
  bots: ["bot", "admin"],
};

/** Picks the limits that are set. */
export const limitsOf = (holder: TokenLimits): TokenLimits => TokenLimits.parse(holder);

/** A limit that would do nothing is a slip, and the admin should not go on believing in it. */
export function checkLimitsFitRole<T extends { role: Role }>(request: T): T {
  for (const [limit, roles] of Object.entries(ROLES_LIMITED_BY)) {
    if (request[limit as keyof T] !== undefined && !roles.includes(request.role))
      throw new Invalid(`limits the role ${roles.join(" or ")}, not ${request.role}: leave it out`, [limit]);
  }
  return request;
}

/** What a token may do, as it is asked for. */
export const rightsFields = {
  role: oneOf(Role.options).describe(
    "`read` looks; `submit` also manages tasks; `bot` polls and reports; `admin` does everything.",
  ),
  pools: listOf(poolName, LIMITS.pools, 1)
    .optional()
    .describe("The only pools that it may use; all when left out."),
  ...TokenLimits.shape,
  owner: name.optional().describe(TokenLimits.shape.owner.description!),
  bots: name.optional().describe(TokenLimits.shape.bots.description!),
};

export const TokenRequest = fields({
  name: label.describe("Who holds it. Tasks, logs and drains show this name."),
  ...rightsFields,
  expiresSecs: positiveSecs.optional().describe("How long it lasts; until revoked when left out."),
})
  .transform(reading(checkLimitsFitRole))
  .meta({ examples: [{ name: "linux-bots", role: "bot", pools: ["ci"] }] });
export type TokenRequest = z.output<typeof TokenRequest>;
export type TokenInput = z.input<typeof TokenRequest>;

export const Identity = z.object({
  name: z.string(),
  role: Role,
  pools: z.array(z.string()).nullable().describe("Null means all."),
  ...TokenLimits.shape,
});
export type Identity = z.output<typeof Identity>;

export const Whoami = Identity.extend({
  dataDir: z
    .string()
    .optional()
    .describe(
      "For a bot: where the server keeps its admin token, so that it can see whether its tasks could read that.",
    ),
});
export type Whoami = z.output<typeof Whoami>;

export const Token = Identity.extend({ id: z.string(), createdAt: time, expiresAt: time.nullable() });
export type Token = z.output<typeof Token>;

export const NewToken = Token.extend({ token: z.string().describe("The secret. No later reply shows it.") });
export type NewToken = z.output<typeof NewToken>;

export const TokenPage = pageOf(Token);
export type TokenPage = z.output<typeof TokenPage>;
