// The three routes that the benchmark calls, on Fastify and zod, over any store. There is no token to check.
import Fastify from "fastify";
import { z } from "zod";

const dimensions = z.record(z.string(), z.unknown());
const Task = z.object({ dimensions, priority: z.int(), payload: z.unknown() });
const Poll = z.object({
  bot: z.string(),
  dimensions,
  waitSecs: z.number(),
  maxTasks: z.int().default(1),
  finished: z.array(z.object({ lease: z.string(), outcome: z.string() })),
});

export type Task = z.output<typeof Task>;
export type Poll = z.output<typeof Poll>;

export interface Store {
  submit(task: Task): Promise<string>;
  submitAll(tasks: Task[]): Promise<string[]>;
  poll(poll: Poll): Promise<{ id: string; lease: string; payload: unknown }[]>;
}

export async function serve(store: Store): Promise<void> {
  const app = Fastify({ bodyLimit: 4 << 20, keepAliveTimeout: 620_000 });
  const [task, batch, poll] = [
    z.compile(Task),
    z.compile(z.object({ tasks: z.array(Task) })),
    z.compile(Poll),
  ];
  app.post("/v1/tasks", async ({ body }) => ({ id: await store.submit(task.parse(body)), state: "queued" }));
  app.post("/v1/tasks/batch", async ({ body }) => ({
    tasks: (await store.submitAll(batch.parse(body).tasks)).map((id) => ({ id, state: "queued" })),
  }));
  app.post("/v1/poll", async ({ body }) => {
    const request = poll.parse(body);
    return {
      tasks: await store.poll(request),
      finished: request.finished.map(({ lease }) => ({ lease, accepted: true })),
    };
  });
  console.log(`listening on ${await app.listen({ port: 0, host: "127.0.0.1" })}`);
}
