import { Outbound, proxyFor, USER_AGENT } from "../outbound/outbound.ts";
import type { Transport } from "./transport.ts";

/** Node's own HTTP client, which is ready much sooner than undici. TLS loads only if it is needed. */
const sendDirectly: Transport = ({ url, body, ...options }) =>
  new Promise((resolve, reject) => {
    const http = url.startsWith("https:")
      ? process.getBuiltinModule("node:https")
      : process.getBuiltinModule("node:http");
    const headers = { "user-agent": USER_AGENT, ...options.headers };
    const request = http.request(url, { ...options, headers }, (reply) =>
      resolve({ status: reply.statusCode!, header: (name) => reply.headers[name]?.toString(), body: reply }),
    );
    request.on("error", reject).end(body);
  });

const outbound = new Outbound();

const sendThroughProxy: Transport = async ({ url, ...request }) => {
  const { statusCode, headers, body } = await outbound.request(url, request);
  return { status: statusCode, header: (name) => headers[name]?.toString(), body };
};

export const nodeTransport: Transport = (request) =>
  proxyFor(request.url) ? sendThroughProxy(request) : sendDirectly(request);
