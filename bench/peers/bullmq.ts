// BullMQ behind Fastify.
import { bullmqStore } from "./bullmq-store.ts";
import { serve } from "./routes.ts";

await serve(bullmqStore(process.argv[2]!));
