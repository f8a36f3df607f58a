// ioredis gives every node the same TLS options, sends no SNI, and loses the cause of a failed handshake.
import { readFileSync } from "node:fs";
import { isIP, type Socket } from "node:net";
import {
  checkServerIdentity,
  type ConnectionOptions,
  createSecureContext,
  type SecureContext,
} from "node:tls";
import { type ClusterOptions, type RedisOptions, SentinelConnector } from "ioredis";
import { StandaloneConnector } from "ioredis/built/connectors/index.js";
import { expandHome, type Host, type TlsSettings } from "./redis-url.ts";

type Options = Omit<RedisOptions, "replyMapping">;

/** The part of ioredis's connectors that is overridden here. `connectToSentinel` is private there. */
type Connector = new (options: unknown) => {
  connect(emit: unknown): Promise<Socket>;
  connectToSentinel(sentinel: Host, options?: Options): unknown;
};

function readContext({ tlsCa, tlsCert, tlsKey }: TlsSettings): SecureContext {
  const read = (file: string | undefined): Buffer | undefined =>
    file ? readFileSync(expandHome(file)) : undefined;
  try {
    return createSecureContext({ ca: read(tlsCa), cert: read(tlsCert), key: read(tlsKey) });
  } catch (error) {
    const cause = (error as Error).message;
    throw new Error(`The Redis URL's tlsCa, tlsCert and tlsKey must be PEM files (${cause}).`, {
      cause: error,
    });
  }
}

function hostOf(address: string): Host {
  const colon = address.lastIndexOf(":");
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

export class RedisTls {
  readonly #settings: TlsSettings;
  readonly #hosts: string[];
  readonly #context: SecureContext;
  #firstFailure: Error | undefined;

  constructor(settings: TlsSettings, hosts: Host[]) {
    this.#settings = settings;
    this.#hosts = hosts.map(({ host }) => host);
    this.#context = readContext(settings);
  }

  forNode(host: string): Options {
    return { tls: this.#optionsFor(host), Connector: this.#watching(StandaloneConnector) as never };
  }

  /** What `natMap` returns for an announced address becomes that node's options. */
  forCluster(): ClusterOptions {
    return { natMap: (address) => ({ ...hostOf(address), tls: this.#optionsFor(hostOf(address).host) }) };
  }

  /** Here, what `natMap` returns for the primary's address is passed to tls.connect. */
  forSentinels(): Options {
    const forNode = this.forNode.bind(this);
    class WithOwnTls extends this.#watching(SentinelConnector) {
      override connectToSentinel(sentinel: Host, options?: Options): unknown {
        return super.connectToSentinel(sentinel, { ...options, ...forNode(sentinel.host) });
      }
    }
    return {
      Connector: WithOwnTls as never,
      enableTLSForSentinelMode: true,
      tls: {},
      natMap: (address) => ({ ...hostOf(address), ...this.#optionsFor(hostOf(address).host) }),
    };
  }

  /** The first handshake that failed, if any did, with its fix. */
  explainFailure(): string | undefined {
    const message = this.#firstFailure?.message ?? "";
    if (/self.signed certificate|unable to (get|verify)/.test(message))
      return `its certificate is not trusted (${message}). Give its authority in the URL's tlsCa`;
    const cutOff = /alert [a-z ]+|ECONNRESET|EPIPE/.exec(message);
    if (!cutOff) return message.trim() || undefined;
    const fix = this.#settings.tlsCert
      ? "Check that its tls-ca-cert-file trusts the URL's tlsCert"
      : "By default it asks for a client certificate: give one in the URL's tlsCert and tlsKey";
    return `it ended the TLS connection (${cutOff[0]}). ${fix}`;
  }

  /**
   * Sentinels and Clusters announce addresses, while certificates are for names. So a node's certificate
   * may be for its own host, or for any name that the URL gives.
   */
  #optionsFor(host: string): ConnectionOptions {
    const names = [...new Set([this.#settings.tlsServerName?.trim() || host, host, ...this.#hosts])];
    return {
      secureContext: this.#context,
      servername: names.find((name) => !isIP(name)),
      checkServerIdentity(_, certificate) {
        if (names.some((name) => !checkServerIdentity(name, certificate))) return undefined;
        const has = certificate.subjectaltname ?? certificate.subject?.CN;
        return new Error(
          `the certificate of ${host} is for ${has}, not for ${names.join(" or ")}. Give its name in the URL's tlsServerName`,
        );
      },
    };
  }

  /** ioredis listens for a socket's first error alone. A TLS socket can have two, which would end the process. */
  #watching(Base: unknown): Connector {
    const note = (error: NodeJS.ErrnoException): void => {
      const isUnreachable =
        error instanceof AggregateError || /connect|getaddrinfo/.test(error.syscall ?? "");
      if (!isUnreachable) this.#firstFailure ??= error;
    };
    return class extends (Base as Connector) {
      override async connect(emit: unknown): Promise<Socket> {
        return (await super.connect(emit)).on("error", note);
      }
    };
  }
}
