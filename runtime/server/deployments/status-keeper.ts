import type { Clock } from "../../base/clock";
import { count } from "../../base/words";
import type { Impairment } from "../../contracts/condition";
import type { RuntimeEvent } from "../../contracts/dashboard/activity";
import type { DeploymentStatus } from "../../contracts/deployments/status";
import { withoutLogTail } from "../../contracts/errors/explanation";
import type { ReplicaCrashes } from "./replica-crashes";
import { type StatusExplanation, type StatusFacts, statusMessage } from "./status-message";
import { type DeploymentEvent, nextStatus, type StatusState } from "./transitions";

/** The deployment, as its status sees it. */
export interface StatusSubject {
  facts(): Pick<StatusFacts, "isRemoved" | "replicas" | "wantedReplicas" | "runningTargets" | "rollout">;
  /** `what` goes on from the deployment's name. */
  announce(kind: RuntimeEvent["kind"], what: string): void;
}

/** What one deployment says of itself: its status, since when and why. It starts and stops nothing. */
export class StatusKeeper {
  /** What a deadline has last cut short since the latest deploy. */
  cutShort: string | undefined;

  #state: StatusState = { status: "UPDATING", statusTrigger: "CONFIG_UPDATE_STARTED" };
  #sinceMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly crashes: ReplicaCrashes,
    private readonly subject: StatusSubject,
  ) {
    this.#sinceMs = clock.epochMs();
  }

  get status(): DeploymentStatus {
    return this.#state.status;
  }

  get info(): StatusState & StatusExplanation & { readonly sinceMs: number } {
    return { ...this.#state, sinceMs: this.#sinceMs, ...this.explanation };
  }

  get explanation(): StatusExplanation {
    const { status, cutShort } = this;
    return statusMessage({
      ...this.subject.facts(),
      status,
      sinceMs: this.#sinceMs,
      crashLoop: this.crashes.loop,
      cutShort,
    });
  }

  /** For whoever waits for a deploy. The status will not do: it stays `UPDATING` while only some replicas keep failing. */
  get outcome(): "running" | "failed" | undefined {
    const { status } = this;
    if (status === "HEALTHY") return "running";
    const { rollout } = this.subject.facts();
    if (status === "DEPLOY_FAILED" || rollout.hasReachedStartLimit) return "failed";
    // A replica that is only silent may be in a long computation. It will answer, or its health checks will fail.
    const hasFault = rollout.failure !== undefined || this.crashes.loop !== undefined;
    return status === "UNHEALTHY" && hasFault ? "failed" : undefined;
  }

  get impairment(): Impairment | undefined {
    const { isRemoved, replicas, rollout } = this.subject.facts();
    if (isRemoved) return undefined;
    const impairment = this.crashes.impairment ?? replicas.find((each) => each.impairment)?.impairment;
    if (impairment) return impairment;
    // While some replicas run, the failed starts of the others leave the status at `UPDATING` or `UPSCALING`.
    const { failure, hasReachedStartLimit, isExhausted } = rollout;
    if (!failure || !hasReachedStartLimit || isExhausted) return undefined;
    return { kind: "CRASHING", message: `some of its replicas keep failing. ${withoutLogTail(failure)}` };
  }

  /** Only the status after the last of the events is ever seen. */
  transition(...events: DeploymentEvent[]): void {
    const before = this.status;
    this.#state = events.reduce(nextStatus, this.#state);
    const { status } = this;
    if (status !== before || events.includes("reconfigured")) this.#sinceMs = this.clock.epochMs();
    if (status === before) return;
    const { rollout, wantedReplicas } = this.subject.facts();
    if (status === "DEPLOY_FAILED") {
      this.subject.announce("failure", `could not be started. ${withoutLogTail(rollout.failure ?? this.explanation)}`);
    } else if (status === "HEALTHY") {
      this.subject.announce("update", `is healthy, with ${count(wantedReplicas, "replica")}.`);
    }
  }
}
