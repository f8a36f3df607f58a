import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type NetConnectOpts, type Socket } from "node:net";
import { join } from "node:path";

const taken = new Set<number>();

/** A free port below those that the system hands out, so it stays free while its user restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (taken.has(port)) continue;
    taken.add(port);
    const probe = createServer().listen(port, "127.0.0.1");
    const isFree = await once(probe, "listening").catch(() => false);
    await new Promise((resolve) => probe.close(resolve));
    if (isFree) return port;
  }
}

export type TcpProxy = Awaited<ReturnType<typeof startProxy>>;

/** A TCP proxy that can lose replies and cut connections. */
export async function startProxy(target: NetConnectOpts) {
  const clients = new Set<Socket>();
  let shouldDrop: (reply: Buffer, request: string) => boolean = () => false;

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect(target).setNoDelay();
    clients.add(client);
    client.on("error", () => {}).pipe(upstream);
    client.on("close", () => {
      clients.delete(client);
      upstream.destroy();
    });
    upstream.on("error", () => {}).on("close", () => client.end());
    let request = "";
    client.on("data", (chunk) => (request += chunk));
    upstream.on("data", (reply) => {
      if (shouldDrop(reply, request)) client.destroy();
      else client.write(reply);
      request = "";
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutConnections = () => clients.forEach((client) => client.destroy());

  return {
    port: (server.address() as AddressInfo).port,
    cutConnections,
    /** Loses the next `count` replies, each with its connection. Resolves once they are lost. */
    dropReplies(count: number, matching: typeof shouldDrop = () => true) {
      return new Promise<void>((resolve) => {
        shouldDrop = (reply, request) => {
          if (count === 0 || !matching(reply, request)) return false;
          if (--count === 0) resolve();
          return true;
        };
      });
    },
    stop() {
      server.close();
      cutConnections();
    },
  };
}

/** A self-signed certificate, by default for the loopback address, as files in `dir`. */
export function makeCertificate(dir: string, names = "DNS:localhost,IP:127.0.0.1", fileName = "server") {
  const [cert, key] = [join(dir, `${fileName}.pem`), join(dir, `${fileName}-key.pem`)];
  const request = `req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=${fileName}`;
  const rest = ["-addext", `subjectAltName=${names}`, "-out", cert, "-keyout", key];
  execFileSync("openssl", [...request.split(" "), ...rest], { stdio: "ignore" });
  return { cert, key };
}
