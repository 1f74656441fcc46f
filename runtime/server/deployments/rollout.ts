import type { Explanation, SourceLocation } from "../../contracts/errors/errors";
import { explain } from "../../contracts/errors/explanation";
import {
  afterCrash,
  afterFailedStart,
  afterGoodStart,
  isStable,
  NO_FAILURES,
  replicaStartLimit,
  restartDelayMs,
} from "../actors/restart-policy";
import type { ReplicaFault } from "./replica";

/** What a rollout has to know of its deployment, as it is at the moment of asking. */
export interface RolloutContext {
  wantedReplicas(): number;
  runningTargets(): number;
  maxConstructorRetryCount(): number;
}

/**
 * How the tries to run a deployment's target have gone, and what the restart policy makes of that. Each deploy begins a
 * new rollout, so that no failure outlives its version.
 *
 * The failures of all replicas count together. A replica is never restarted itself: the deployment starts another in its
 * place, which may be of another version.
 */
export class Rollout {
  /** The latest failure, for the deployment's status. */
  failure: (Explanation & { readonly location?: SourceLocation | undefined }) | undefined;
  /** How many replicas were replaced because their start took too long. */
  stuckStarts = 0;
  #targetFailures = NO_FAILURES;
  #fallbackFailures = NO_FAILURES;

  /** A target that `hasStarted` is tried again for ever. A target that never has is given up at the start limit. */
  constructor(
    private readonly context: RolloutContext,
    public hasStarted: boolean,
  ) {}

  get failedStarts(): number {
    return this.#targetFailures.failedStarts;
  }

  get hasReachedStartLimit(): boolean {
    return this.failedStarts >= this.#startLimit();
  }

  /** Whether the target has reached the start limit, and none of its replicas runs. */
  get isExhausted(): boolean {
    return this.hasReachedStartLimit && this.context.runningTargets() === 0;
  }

  get hasGivenUp(): boolean {
    return this.isExhausted && !this.hasStarted;
  }

  /** The last good version may fail to start as well, as when its database is down. It has run, so it is never given up. */
  get isFallbackFailing(): boolean {
    return this.#fallbackFailures.failedStarts >= this.#startLimit();
  }

  /** How long to wait, after a fault of the target, before the next replica starts. */
  get restartDelayMs(): number {
    return restartDelayMs(this.#targetFailures, this.context.wantedReplicas());
  }

  /** How long to wait after a fault of an old version. */
  get fallbackRestartDelayMs(): number {
    return restartDelayMs(this.#fallbackFailures, this.context.wantedReplicas());
  }

  /** The target runs in full, and is not on trial. */
  noteSuccess(): void {
    this.#targetFailures = afterGoodStart(this.#targetFailures);
    this.forgetFallbackFailures();
  }

  /** The target has run in full for long enough that its earlier crashes should delay no further start. */
  noteStable(): void {
    this.#targetFailures = NO_FAILURES;
  }

  forgetFallbackFailures(): void {
    this.#fallbackFailures = NO_FAILURES;
  }

  /**
   * Notes the fault of a replica of the target, and says what the fault amounts to. While there is a version to fall back
   * on, dying just after the start counts as failing to start, so that the old version returns. A SIGKILL does not count
   * so, because it comes from outside the code.
   */
  noteTargetFault(replicaTag: string, fault: ReplicaFault, hasFallback: boolean): "failedStart" | "unhealthy" {
    const { kind, reason, location, signal, aliveMs } = fault;
    const hasFailedTrial = hasFallback && kind === "crash" && !isStable(aliveMs) && signal !== "SIGKILL";
    if (hasFailedTrial) this.hasStarted = false;
    if (kind === "start" || kind === "stuck" || hasFailedTrial) {
      this.#targetFailures = afterFailedStart(this.#targetFailures);
      this.failure = { ...explain("A replica could not start: ", reason), location };
      return "failedStart";
    }
    this.#targetFailures = afterCrash(this.#targetFailures, aliveMs);
    const what = kind === "crash" ? "died" : "failed its health checks";
    this.failure = { ...explain(`Replica ${replicaTag} ${what} and is being replaced: `, reason), location };
    return "unhealthy";
  }

  /** What happens to a version on its way out says nothing about the target, so it stays out of the status. */
  noteOldVersionFault({ aliveMs }: ReplicaFault): void {
    if (isStable(aliveMs)) this.forgetFallbackFailures();
    else this.#fallbackFailures = afterFailedStart(this.#fallbackFailures);
  }

  #startLimit(): number {
    return replicaStartLimit(this.context.maxConstructorRetryCount(), this.context.wantedReplicas());
  }
}
