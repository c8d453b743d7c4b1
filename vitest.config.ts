import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// The control planes inherit this, and trade some memory for about a fifth of their CPU time.
process.env.GOGC ??= "300";

const E2E = "test/**/*.e2e.test.ts";
const LONG = "test/**/*.long.test.ts";
/** Short files that run long. Vitest goes by size, and would leave them to run alone at the end. */
const FIRST = /\/(chaos\.e2e|sandbox\.long)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => Number(FIRST.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(b) - rank(a));
  }
}

const onControlPlanes = {
  globalSetup: "test/support/global-setup.ts",
  testTimeout: 240_000,
  hookTimeout: 240_000,
};

export default defineConfig({
  test: {
    // Control planes need the CPU more than test files do.
    maxWorkers: 2,
    teardownTimeout: 30_000,
    sequence: { sequencer: SlowestFirst },
    projects: [
      { test: { name: "unit", include: ["test/**/*.test.ts"], exclude: [E2E, LONG], testTimeout: 60_000 } },
      { test: { name: "e2e", include: [E2E], ...onControlPlanes } },
      { test: { name: "long", include: [LONG], ...onControlPlanes } },
    ],
  },
});
