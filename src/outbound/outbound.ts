// What Muster's own requests share: the environment's proxy, and a User-Agent.
// Node's modules and undici load on first use, so that the CLI starts fast and a browser can bundle the client.
import type * as Undici from "undici";
import manifest from "../../package.json" with { type: "json" };

export const USER_AGENT = `muster/${manifest.version}`;

/** As long as undici gives a direct connection. */
const TUNNEL_TIMEOUT_MS = 10_000;
const NEVER_PROXIED = "localhost 127.0.0.0/8 0.0.0.0 ::1";

const setting = (env: NodeJS.ProcessEnv, name: string): string =>
  env[name]?.trim() || env[name.toUpperCase()]?.trim() || "";

/** An entry is `*`, a domain or an address with an optional port, or a range of addresses. */
function covers(entry: string, host: string, port: string): boolean {
  const { BlockList, isIP } = process.getBuiltinModule("node:net");
  const [, name = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (onlyPort !== port) return false;
  const [base = "", bits] = name.replace(/^\*?\.|\.$|[[\]]/g, "").split("/");
  if (base === "*") return true;
  if (!isIP(host) || !isIP(base)) return `.${host}`.endsWith(`.${base}`);

  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");
  const allBits = isIP(base) === 4 ? 32 : 128;
  const range = new BlockList();
  range.addSubnet(base, /^\d+$/.test(bits ?? "") ? Math.min(Number(bits), allBits) : allBits, familyOf(base));
  return range.check(host, familyOf(host));
}

/** The proxy for a URL, if it has one. undici's own choice would proxy loopback, and knows no ranges. */
export function proxyFor(url: string, env = process.env): string | undefined {
  const variable = /^https:/i.test(url) ? "https_proxy" : "http_proxy";
  const given = setting(env, variable);
  if (!given) return undefined;

  const { hostname, port } = new URL(url);
  const host = hostname.replace(/\.$|[[\]]/g, "");
  const exceptions = `${NEVER_PROXIED} ${setting(env, "no_proxy")}`.toLowerCase().match(/[^\s,]+/g)!;
  const usualPort = variable === "https_proxy" ? "443" : "80";
  if (exceptions.some((entry) => covers(entry, host, port || usualPort))) return undefined;

  const proxy = given.includes("://") ? given : `http://${given}`;
  if (URL.canParse(proxy) && /^(https?|socks5):/i.test(proxy)) return proxy;
  // Not quoted, as it may hold a password.
  const message = `${variable} must be a URL such as http://proxy.example:3128`;
  throw Object.assign(new Error(message), { code: `bad ${variable}` });
}

function makeDispatcher(proxy: string | undefined): Undici.Dispatcher {
  const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
  const { Agent, Pool, ProxyAgent } = require("undici") as typeof Undici;
  if (!proxy) return new Agent();
  return new ProxyAgent({
    uri: proxy,
    headers: { "user-agent": USER_AGENT },
    // Most proxies open tunnels to port 443 alone, so plain HTTP is forwarded.
    proxyTunnel: false,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT_MS }),
  });
}

export interface OutboundRequest {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  /** The only limit on how long a reply may take. */
  signal: AbortSignal;
}

/** Sends requests, each by the route that the environment gives it, and keeps their connections. */
export class Outbound {
  readonly #dispatchers = new Map<string | undefined, Undici.Dispatcher>();
  destroyed = false;

  /** Resolves when the head of the reply has come. Redirects are not followed. */
  request(url: string, request: OutboundRequest): Promise<Undici.Dispatcher.ResponseData> {
    return new Promise((resolve, reject) => {
      const { origin, pathname, search, href } = new URL(url);
      const { signal } = request;
      const headers = { "user-agent": USER_AGENT, ...request.headers };
      // undici heeds an abort only once it has a connection.
      signal.addEventListener("abort", () => reject(signal.reason));
      this.#dispatcherFor(proxyFor(href))
        .request({ ...request, origin, path: pathname + search, headers, headersTimeout: 0, bodyTimeout: 0 })
        .then(resolve, reject);
    });
  }

  destroy(): void {
    this.destroyed = true;
    for (const dispatcher of this.#dispatchers.values()) void dispatcher.destroy();
  }

  #dispatcherFor(proxy: string | undefined): Undici.Dispatcher {
    if (this.destroyed) throw new Error("Its connections have been closed.");
    if (!this.#dispatchers.has(proxy)) this.#dispatchers.set(proxy, makeDispatcher(proxy));
    return this.#dispatchers.get(proxy)!;
  }
}
