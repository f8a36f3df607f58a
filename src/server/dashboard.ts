import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";

const BUILT = fileURLToPath(new URL("../../dist/dashboard/", import.meta.url));

/** The page holds a token, so it may run only its own files and talk only to this server. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** A plugin, so that its hook runs for these files alone. */
export async function serveDashboard(app: FastifyInstance): Promise<void> {
  app.addHook("onRequest", async (_request, reply) => void reply.headers(HEADERS));
  // An asset's name holds a hash of its content; the page that names them is checked each time.
  await app.register(fastifyStatic, {
    root: `${BUILT}assets`,
    prefix: "/assets/",
    maxAge: "1y",
    immutable: true,
  });
  app.get("/", { exposeHeadRoute: true }, (_request, reply) =>
    reply.header("cache-control", "no-cache").sendFile("index.html", BUILT, { cacheControl: false }),
  );
}
