import { z } from "zod";
import { fields, label, listOf, oneOf, pageOf, poolName, positiveSecs, time } from "./fields.ts";
import { LIMITS } from "./limits.ts";

export const Role = z.enum(["read", "submit", "bot", "admin"]);
export type Role = z.output<typeof Role>;

export const TokenRequest = fields({
  name: label.describe("Who holds it. Logs and drains show this name."),
  role: oneOf(Role.options).describe(
    "`read` looks; `submit` also manages tasks; `bot` polls and reports; `admin` does everything.",
  ),
  pools: listOf(poolName, LIMITS.pools, 1)
    .optional()
    .describe("The only pools that it may use; all when left out."),
  expiresSecs: positiveSecs.optional().describe("How long it lasts; until revoked when left out."),
}).meta({ examples: [{ name: "linux-bots", role: "bot", pools: ["ci"] }] });
export type TokenRequest = z.output<typeof TokenRequest>;
export type TokenInput = z.input<typeof TokenRequest>;

export const Identity = z.object({
  name: z.string(),
  role: Role,
  pools: z.array(z.string()).nullable().describe("Null means all."),
});
export type Identity = z.output<typeof Identity>;

export const Token = Identity.extend({ id: z.string(), createdAt: time, expiresAt: time.nullable() });
export type Token = z.output<typeof Token>;

export const NewToken = Token.extend({ token: z.string().describe("The secret. No later reply shows it.") });
export type NewToken = z.output<typeof NewToken>;

export const TokenPage = pageOf(Token);
export type TokenPage = z.output<typeof TokenPage>;
