import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These replace modules or the clock, so each needs a process of its own. */
const ISOLATED = [
  "test/bot/health.test.ts",
  "test/server/held-bytes.test.ts",
  "test/setup/private-redis.test.ts",
  "test/simulation/*.test.ts",
];

/** Short files that run long. By size alone they would go last, with the other workers idle. */
const SLOW = /(chaos|kill|outages|model|several-servers|nginx)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId, project }) => (project.name === "isolated" ? 0 : SLOW.test(moduleId) ? 1 : 2);
    return (await super.sort(files)).sort((left, right) => rank(left) - rank(right));
  }
}

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    unstubEnvs: true,
    sequence: { sequencer: SlowFirst },
    // Tests mostly wait on the processes that they start, so there are more workers than cores.
    maxWorkers: Math.min(availableParallelism() + 1, 4),
    projects: [
      { extends: true, test: { name: "isolated", include: ISOLATED } },
      // Loading the server anew for each file would take minutes in all.
      {
        extends: true,
        test: { name: "shared", include: ["test/**/*.test.ts"], exclude: ISOLATED, isolate: false },
      },
    ],
  },
});
