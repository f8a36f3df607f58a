// What Fastify and zod allow with no store at all.
import { PAYLOAD } from "../support/shapes.ts";
import { serve } from "./routes.ts";

const task = { id: "1", lease: "1", payload: JSON.parse(PAYLOAD) };

await serve({
  submit: async () => task.id,
  submitAll: async (tasks) => tasks.map(() => task.id),
  poll: async ({ maxTasks }) => Array.from({ length: maxTasks }, () => task),
});
