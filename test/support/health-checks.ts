import type { Project } from "./project";
import { until } from "./wait";

/**
 * Resolves once the runtime has had time to give up on a replica whose health checks have this timeout. Instead of
 * sleeping, it deploys a witness with a longer timeout, which answers only the check that is part of its start, and
 * waits for the runtime to replace that witness.
 */
export async function outlastHealthChecks(project: Project, timeoutS: number) {
  project.write({
    "witness.ts": `export class Witness {
      static options = { healthCheckPeriodS: 0.1, healthCheckTimeoutS: ${timeoutS + 0.5}, gracefulShutdownTimeoutS: 0.1 };
      checks = 0;
      checkHealth() { if (++this.checks > 1) return new Promise(() => {}); }
    }`,
  });
  await project.json("deploy", "witness.ts:Witness");
  await until(async () => (await project.json("logs", "Witness")).text.includes("a health check had no answer"));
  await project.json("undeploy", "Witness");
}
