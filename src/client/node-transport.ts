import type { Transport } from "./transport.ts";

/** Node's own HTTP client, which is ready much sooner than its `fetch`. TLS loads only if it is needed. */
export const nodeTransport: Transport = ({ url, body, ...options }) =>
  new Promise((resolve, reject) => {
    const http = url.startsWith("https:")
      ? process.getBuiltinModule("node:https")
      : process.getBuiltinModule("node:http");
    const request = http.request(url, options, (reply) =>
      resolve({ status: reply.statusCode!, header: (name) => reply.headers[name]?.toString(), body: reply }),
    );
    request.on("error", reject).end(body);
  });
