import { once } from "node:events";
import { createServer, type IncomingMessage, request as forward } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** An HTTP proxy, forward or reverse, that takes every request to one local port whatever host it names. */
export async function startGateway(target: string) {
  const place = { host: "127.0.0.1", port: Number(new URL(target).port) };
  const seen: IncomingMessage[] = [];
  let refuse: (request: IncomingMessage) => number | undefined = () => undefined;

  const server = createServer((request, reply) => {
    seen.push(request);
    const status = refuse(request);
    if (status) return void reply.writeHead(status, { "retry-after": "1" }).end("<html>");
    const { method, headers } = request;
    const path = request.url!.replace(/^http:\/\/[^/]+/, "");
    const upstream = forward({ ...place, method, path, headers, agent: false }, (answer) =>
      pipeline(answer, reply.writeHead(answer.statusCode!, answer.headers), () => {}),
    );
    request.pipe(upstream.on("error", () => reply.destroy()));
    reply.on("close", () => upstream.destroy());
  });
  server.on("connect", (request, socket) => {
    seen.push(request);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(place), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());

  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    seen,
    /** Answers the first requests for each action, such as `poll`, with these statuses. */
    refuseFirst(...statuses: number[]) {
      const left: Record<string, number[]> = {};
      refuse = ({ url }) => (left[url!.split("?")[0]!.split("/").at(-1)!] ??= [...statuses]).shift();
    },
  };
}
