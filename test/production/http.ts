import { request } from "undici";

export const ADMIN_TOKEN = "an-admin-token-that-the-test-servers-share";

export type HttpApi = ReturnType<typeof httpApi>;

/** Plain calls that are never repeated, so that every failure shows. */
export function httpApi(url: string, token: string) {
  async function call(method: string, path: string, json?: unknown, signal?: AbortSignal) {
    const headers = { authorization: `Bearer ${token}` };
    const reply = await request(url + path, { method, headers, body: JSON.stringify(json), signal });
    const text = await reply.body.text();
    const isJson = reply.headers["content-type"]?.includes("json");
    return { status: reply.statusCode, headers: reply.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** The body of a reply that must be a success. */
  async function ok(method: string, path: string, json?: unknown) {
    const { status, body } = await call(method, path, json);
    if (status >= 300) throw new Error(`${method} ${path} answered ${status}: ${JSON.stringify(body)}`);
    return body;
  }

  return {
    call,
    ok,
    submit: async (task: object = {}): Promise<string> => (await ok("POST", "/v1/tasks", task)).id,
    poll: async (poll: object) => (await ok("POST", "/v1/poll", { waitSecs: 0, ...poll })).tasks,
    finish: (lease: string) => ok("POST", `/v1/leases/${lease}/finish`, { outcome: "succeeded" }),
    task: (id: string) => ok("GET", `/v1/tasks/${id}`),
    stats: async (pool = "default") => (await ok("GET", `/v1/stats?pool=${pool}`)).pools[0],
    isReady: async () => (await call("GET", "/readyz")).status === 200,
  };
}
