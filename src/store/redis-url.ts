import { homedir } from "node:os";
import type { RedisOptions } from "ioredis";

export interface Host {
  host: string;
  port: number;
}

const TLS_PARAMETERS = ["tlsCa", "tlsCert", "tlsKey", "tlsServerName"] as const;
const SENTINEL_PARAMETERS = ["sentinelUsername", "sentinelPassword"];

/** The paths of PEM files, and a name that the nodes' certificates are for. */
export type TlsSettings = Partial<Record<(typeof TLS_PARAMETERS)[number], string>>;

export interface RedisTarget {
  kind: "single" | "sentinel" | "cluster";
  hosts: Host[];
  /** Credentials, database, and the socket's path or the Sentinel's name for the primary. */
  options: Pick<
    RedisOptions,
    "path" | "name" | "db" | "username" | "password" | "sentinelUsername" | "sentinelPassword"
  >;
  tls?: TlsSettings;
  /** The address without credentials: the only form that may be shown. */
  label: string;
}

const FORMS =
  "redis://HOST, rediss://HOST, redis+sentinel://HOSTS/NAME, redis+cluster://HOSTS or a socket's path";

// The URL class cannot read a list of hosts. The last @ ends the credentials, so a password may hold one.
const URL_PARTS = /^(?:([a-z+]+):\/\/)?(?:([^:]*)(?::(.*))?@)?([^/?@]*)([^?@]*)(?:\?([^@]*))?$/is;

/** Never quotes the URL, since a mistyped one may have its password anywhere. */
function refuse(problem: string): never {
  throw new Error(`The Redis URL ${problem}.`);
}

function decode(text: string | undefined): string | undefined {
  try {
    return text ? decodeURIComponent(text) : undefined;
  } catch {
    refuse("has a bare % sign: write it as %25");
  }
}

function parseHost(text: string, defaultPort: number): Host {
  const [, ipv6, name, port = defaultPort] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(text) ?? [];
  const host = ipv6 ?? name;
  if (!host || +port < 1 || +port > 65_535) refuse(`needs each host as NAME or NAME:PORT. Use ${FORMS}`);
  return { host, port: +port };
}

function parseDatabase([number = "0", ...rest]: string[]): number {
  if (!/^\d+$/.test(number) || rest.length > 0) refuse("may only end in a database's number, such as /0");
  return Number(number);
}

function parseQuery(query: string | undefined, allowed: string[]): Record<string, string> {
  const settings: Record<string, string> = {};
  for (const [written, value] of new URLSearchParams(query?.replaceAll("+", "%2B"))) {
    const name = allowed.find((each) => each.toLowerCase() === written.trim().toLowerCase());
    if (name) settings[name] = value;
    else if (/^tls/i.test(written) && !allowed.includes("tlsCa"))
      refuse("has a parameter for TLS, so it must start with rediss");
    else
      refuse(allowed.length > 0 ? `takes no parameters but ${allowed.join(", ")}` : "takes no ?parameters");
  }
  return settings;
}

export const expandHome = (path: string): string => path.trim().replace(/^~(?=\/)/, homedir());

export function parseRedisUrl(text: string): RedisTarget {
  const url = expandHome(text);
  if (/^\.{0,2}\//.test(url)) return { kind: "single", hosts: [], options: { path: url }, label: url };

  const [, written = "redis", username, password, hostList = "", path = "", query] =
    URL_PARTS.exec(url) ?? refuse(`cannot be read. Use ${FORMS}`);
  if (username && password === undefined) refuse("needs its credentials as :PASSWORD@ or USER:PASSWORD@");
  if (/[?&](sentinel|tls)\w+=.*@/i.test(url)) refuse("has an @ in a parameter: write it as %40");
  const scheme = written.toLowerCase();
  const credentials = { username: decode(username), password: decode(password) };

  if (scheme === "unix" || scheme === "redis+unix") {
    const socket = decode(hostList + path) ?? refuse("needs the socket's path");
    const db = parseDatabase([parseQuery(query, ["db"]).db ?? "0"]);
    return { kind: "single", hosts: [], options: { ...credentials, path: socket, db }, label: socket };
  }

  const [, secure, mode] =
    /^redis(s)?(?:\+(sentinel|cluster))?$/.exec(scheme) ?? refuse(`has an unknown scheme. Use ${FORMS}`);
  const kind = (mode ?? "single") as RedisTarget["kind"];
  const hosts = hostList.split(",").map((host) => parseHost(host.trim(), kind === "sentinel" ? 26379 : 6379));
  if (kind === "single" && hosts.length > 1) refuse("has several hosts: use redis+sentinel or redis+cluster");

  const segments = path.split("/").filter(Boolean);
  const name = kind === "sentinel" ? decode(segments.shift()) : undefined;
  if (kind === "sentinel" && !name) refuse("needs the primary's name: redis+sentinel://HOSTS/NAME");
  const db = parseDatabase(segments);
  if (kind === "cluster" && db !== 0) refuse("names a database, but a Cluster has only one");

  const allowed = [...(name ? SENTINEL_PARAMETERS : []), ...(secure ? TLS_PARAMETERS : [])];
  const { sentinelUsername, sentinelPassword, ...tls } = parseQuery(query, allowed);
  if (!tls.tlsCert !== !tls.tlsKey) refuse("needs both tlsCert and tlsKey, or neither");
  return {
    kind,
    hosts,
    options: { ...credentials, sentinelUsername, sentinelPassword, name, db },
    tls: secure ? tls : undefined,
    label: `${scheme}://${hostList}${path}`,
  };
}
