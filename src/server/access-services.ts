import type { Clock } from "../pools/index.ts";
import { AuditLog } from "../store/audit-log.ts";
import { TokenStore } from "../store/tokens.ts";
import { TrustStore } from "../store/trusts.ts";
import { Authenticator } from "./authenticator.ts";
import type { Services } from "./call.ts";
import { RequestRates } from "./request-rates.ts";
import { Exchange } from "./trusts/exchange.ts";
import { ExchangedTokens } from "./trusts/exchanged-tokens.ts";

type AccessServices = Pick<
  Services,
  "tokens" | "trusts" | "authenticator" | "exchange" | "rates" | "auditLog"
>;

export interface AccessOptions extends Pick<Services, "redis" | "log"> {
  prefix: string;
  adminToken: string;
  clock?: Clock;
}

/** The parts of a server that know who is calling, and record what they did. */
export function startAccess(options: AccessOptions): { services: AccessServices; close(): void } {
  const { redis, prefix, clock, adminToken, log } = options;
  const tokens = new TokenStore(redis, prefix, clock);
  const trusts = new TrustStore(redis, prefix, clock);
  const exchanged = new ExchangedTokens(trusts, adminToken);
  const authenticator = new Authenticator({ tokens, trusts, exchanged }, adminToken);
  const exchange = new Exchange(trusts, exchanged, log);
  const auditLog = new AuditLog(redis, prefix, clock);
  return {
    services: { tokens, trusts, authenticator, exchange, rates: new RequestRates(clock), auditLog },
    close() {
      authenticator.close();
      exchange.close();
    },
  };
}
