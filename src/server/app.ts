import swagger from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { show } from "../protocol/invalid.ts";
import { nearest, Problem } from "../protocol/index.ts";
import { accessOf } from "./access.ts";
import type { Services } from "./call.ts";
import { serveDashboard } from "./dashboard.ts";
import { openApiText } from "./openapi.ts";
import { asProblem, refuseConnection, sendProblem } from "./problems.ts";
import { addRoute, JSON_TYPE } from "./route.ts";
import { ROUTES } from "./routes/index.ts";

export interface Tls {
  cert: string;
  key: string;
}

/** Longer than proxies keep an idle connection (commonly 60 to 600 seconds), so that they close it first. */
const KEEP_ALIVE_MS = 620_000;
const DOCS = "/docs";

function noSuchRoute({ method, url }: FastifyRequest): Problem {
  const path = url.split("?")[0]!;
  const known = ROUTES.map((route) => `${route.method} ${route.url.replace(/:(\w+)/g, "{$1}")}`);
  const [close] = nearest(`${method} ${path}`, known, 1);
  const fix = close ? `did you mean ${close}?` : `${DOCS} lists the routes.`;
  return new Problem("not_found", `There is no route ${method} ${show(path)}: ${fix}`);
}

let openApi: Buffer | undefined;

async function addDocs(app: FastifyInstance): Promise<void> {
  // As bytes, which all its readers share.
  const bytes = (openApi ??= Buffer.from(openApiText()));
  app.get("/openapi.json", (_request, reply) => reply.type(JSON_TYPE).send(bytes));
  await app.register(swagger, { mode: "static", specification: { document: JSON.parse(String(bytes)) } });
  await app.register(swaggerUi, { routePrefix: DOCS, theme: { title: "Muster API" } });
}

/** The HTTP application, not yet listening. */
export async function buildApp(services: Services, tls?: Tls): Promise<FastifyInstance> {
  const { requestMs, slowReaderMs } = services.load.limits;
  const timeouts = {
    requestTimeout: requestMs,
    headersTimeout: requestMs / 4,
    connectionsCheckingInterval: requestMs / 20,
  };
  const onError = (error: unknown, request: FastifyRequest, reply: FastifyReply): void =>
    sendProblem(reply, asProblem(error, request.routeOptions.url, services.log));

  // Fastify's own logger stays off: it would log URLs, and a URL may hold a lease.
  const app = Fastify({
    ...(tls
      ? { https: { ...tls, ...timeouts, handshakeTimeout: timeouts.headersTimeout } }
      : { http: timeouts }),
    requestTimeout: requestMs,
    keepAliveTimeout: KEEP_ALIVE_MS,
    return503OnClosing: false,
    exposeHeadRoutes: false,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: 4096 },
    frameworkErrors: onError,
    clientErrorHandler: refuseConnection,
  }) as unknown as FastifyInstance;

  // Each route reads its own body, once the token is checked and whatever the Content-Type says.
  for (const method of ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
    app.addHttpMethod(method, { hasBody: false, overrideExisting: true });
  app.setErrorHandler(onError);
  app.setNotFoundHandler((request, reply) => sendProblem(reply, noSuchRoute(request)));
  app.addHook("onRoute", ({ method, url }) => {
    for (const each of [method].flat()) if (each !== "HEAD" && !url.startsWith(DOCS)) accessOf(each, url);
  });

  for (const route of ROUTES) addRoute(app, route, services);
  await app.register(async (files) => {
    // These are shared or read from disk in pieces, so it is enough to drop a reader that stalls.
    files.addHook("onRequest", async (_request, reply) => void reply.raw.setTimeout(slowReaderMs));
    await addDocs(files);
    await files.register(serveDashboard);
  });
  return app;
}
