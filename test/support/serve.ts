import assert from "node:assert/strict";
import type { Project } from "./project";
import { until } from "./wait";

/** Starts `troupe serve` on a free port. Disposing it kills the process, unless that has ended. */
export function startServe(project: Project, ...flags: string[]) {
  const started = project.startCli(["serve", "--port", "0", ...flags]);
  const { child, output } = started;
  return {
    ...started,
    /** Gives the front door's URL. */
    ready: () =>
      until(() => {
        assert.equal(child.exitCode, null, output.stdout);
        return /Troupe is ready at (http:\/\/[\d.:]+)/.exec(output.stdout)?.[1];
      }),
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await started.ended;
    },
  };
}
