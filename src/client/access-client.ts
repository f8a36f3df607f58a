import type * as Api from "../protocol/index.ts";
import { type CallOptions, type Connection, segment } from "./connection.ts";

/** The client's methods for tokens, trusts and the audit log. */
export class AccessClient {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  whoami(options?: CallOptions): Promise<Api.Whoami> {
    return this.#get("/v1/whoami", {}, options);
  }

  createToken(request: Api.TokenInput, options?: CallOptions): Promise<Api.NewToken> {
    return this.#create("/v1/tokens", request, options);
  }

  listTokens(query: Api.PageQueryInput = {}, options?: CallOptions): Promise<Api.TokenPage> {
    return this.#get("/v1/tokens", query, options);
  }

  revokeToken(id: string, options?: CallOptions): Promise<void> {
    return this.#delete(`/v1/tokens/${segment(id)}`, options);
  }

  createTrust(request: Api.TrustInput, options?: CallOptions): Promise<Api.Trust> {
    return this.#create("/v1/trusts", request, options);
  }

  listTrusts(query: Api.PageQueryInput = {}, options?: CallOptions): Promise<Api.TrustPage> {
    return this.#get("/v1/trusts", query, options);
  }

  deleteTrust(nameOrId: string, options?: CallOptions): Promise<void> {
    return this.#delete(`/v1/trusts/${segment(nameOrId)}`, options);
  }

  listAudit(query: Api.AuditQueryInput = {}, options?: CallOptions): Promise<Api.AuditPage> {
    return this.#get("/v1/audit", query, options);
  }

  #get<T>(path: string, query: object, options?: CallOptions): Promise<T> {
    return this.#connection.json({ ...options, method: "GET", path, query });
  }

  #create<T>(path: string, json: object, options?: CallOptions): Promise<T> {
    return this.#connection.json({ ...options, method: "POST", path, json, once: true });
  }

  #delete(path: string, options?: CallOptions): Promise<void> {
    return this.#connection.json({ ...options, method: "DELETE", path, doneIfRepeatGets: "not_found" });
  }
}
