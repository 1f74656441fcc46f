import type { SourceLocation } from "../../contracts/errors/errors";
import { backoffMs, STABLE_MS } from "../actors/restart-policy";
import type { Replica, ReplicaFault } from "./replica";

/** How the tries to run one target have gone. Each deploy begins with a new one, so no error outlives its version. */
export class Attempts {
  failedStarts = 0;
  failedFallbacks = 0;
  failure: { readonly text: string; readonly location?: SourceLocation | undefined } | undefined;
  #crashStreak = 0;

  /** A version that has started before is tried again and again; one that never has is given up. */
  constructor(public hasStarted: boolean) {}

  /** How long to wait before the next start. */
  delayMs(replicas: number): number {
    return backoffMs(Math.max(this.#crashStreak, Math.ceil(this.failedStarts / Math.max(1, replicas))));
  }

  /**
   * Takes note of a fault in a replica of the target, and says what it amounts to. While there is a version to fall back
   * on, dying just after the start counts as failing to start, so that the old version returns.
   */
  note(
    { name, runningSinceMs = 0 }: Replica,
    { kind, reason, location, signal }: ReplicaFault,
    hasFallback: boolean,
  ): "start" | "health" {
    const isEarly = performance.now() - runningSinceMs < STABLE_MS;
    const failedTrial = kind === "crash" && isEarly && hasFallback && signal !== "SIGKILL";
    if (kind === "start" || failedTrial) {
      if (failedTrial) this.hasStarted = false;
      this.failedStarts++;
      this.failure = { text: `A replica could not start: ${reason}`, location };
      return "start";
    }
    this.#crashStreak = isEarly ? this.#crashStreak + 1 : 1;
    const what = kind === "crash" ? "died" : "failed its health checks";
    this.failure = { text: `Replica ${name.replicaTag} ${what} and is being replaced: ${reason}`, location };
    return "health";
  }
}
