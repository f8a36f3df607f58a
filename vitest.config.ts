import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Tests mostly wait on the processes that they start, so no core needs to be kept free.
    maxWorkers: Math.min(availableParallelism(), 4),
  },
});
