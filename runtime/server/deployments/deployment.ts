import type { Timer } from "../../base/clock";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { RuntimeEvent, Sample } from "../../contracts/dashboard/activity";
import { DEFAULT_START_TIMEOUT_S } from "../../contracts/deployments/options";
import { ReplicaName } from "../../contracts/deployments/replica-name";
import type { DeploymentSummary } from "../../contracts/deployments/status";
import { runtimeStopped } from "../../contracts/errors/errors";
import { toWireError } from "../../contracts/errors/wire-error";
import type { RoutingTable } from "../../contracts/routing";
import { formatTarget } from "../../contracts/target";
import { rowId } from "../../views/row-ids";
import { isStable, STABLE_MS } from "../actors/restart-policy";
import type { OutdatedCode } from "../outdated-code";
import type { DeploymentRecord, Revision } from "../store/records";
import { Autoscaler, type ScalingMove } from "./autoscaler";
import { FailedRequests } from "./failed-requests";
import { httpAdviceFor } from "./http-advice";
import { Replica, type ReplicaFault, type ReplicaServices } from "./replica";
import { ReplicaCrashes } from "./replica-crashes";
import { ReplicaSet } from "./replica-set";
import { differenceBetween, fallbackOf, hasTargetRun, haveSameReplicas, versionOf } from "./revision";
import { Rollout, type RolloutContext } from "./rollout";
import { routingTableOf } from "./routing-table";
import { type DeploymentSettings, settingsOf } from "./settings";
import { StatusKeeper } from "./status-keeper";
import { Traffic } from "./traffic";

export interface DeploymentServices extends ReplicaServices {
  readonly workspace: { readonly root: string };
  readonly outdatedCode: Pick<OutdatedCode, "isOutdated">;
  /** Set under `troupe serve`. */
  readonly production?: { readonly isReady: boolean } | undefined;
}

export interface DeploymentListener {
  /** The deployment's status or its routing table may have changed. */
  changed(): void;
  /** The deployment's record has a new `lastGood`, and should be stored. */
  promoted(): void;
  /** A replica was killed because its stop took too long. */
  cutShort(sentence: string): void;
}

/** How long to wait after a fault in Troupe's own code before trying again. */
const INTERNAL_ERROR_DELAY_MS = 1000;

/**
 * Keeps one deployment's replicas in step with its record.
 *
 * The record says what should exist: the target revision, and the last good revision to fall back on. No event has a
 * script of its own. Each one updates the facts and calls `reconcile`, which is safe to repeat, so that starting,
 * scaling, updating and recovering all take one path. The decisions are pure functions, in `plan.ts`, `transitions.ts`,
 * `scaling-policy.ts` and `restart-policy.ts`.
 */
export class Deployment {
  readonly traffic: Traffic;
  readonly failedRequests: FailedRequests;
  autoscaler: Autoscaler | undefined;
  /** The settings of the target. */
  settings: DeploymentSettings;

  readonly #replicaSet = new ReplicaSet({
    startReplica: (revision) => this.#startReplica(revision),
    makingRoom: ({ name }) =>
      this.#announce("update", `stops replica ${name.replicaTag} first, since there is no room for both versions.`),
    replicaLeft: () => this.reconcile(),
  });
  readonly #rolloutContext: RolloutContext = {
    wantedReplicas: () => this.#wantedReplicas(),
    runningTargets: () => this.#runningTargets(),
    maxConstructorRetryCount: () => this.settings.maxConstructorRetryCount,
  };
  readonly #crashes: ReplicaCrashes;
  readonly #keeper: StatusKeeper;
  #rollout: Rollout;
  /** Set during the wait that follows a failure, in which no replica starts. */
  #backoff: Timer | undefined;
  /** Runs out when the target has run in full for long enough to count as stable, which also ends its trial. */
  #untilStable: Timer | undefined;
  /** Set by `shutDown`. From then on no replica starts, and this hears what is cut short. */
  #shutdown: Pick<DeploymentListener, "cutShort"> | undefined;

  /** Nothing starts before the first call of `reconcile`. */
  constructor(
    private readonly application: string,
    public record: DeploymentRecord,
    private readonly services: DeploymentServices,
    private readonly listener: DeploymentListener,
  ) {
    this.traffic = new Traffic(services.clock);
    this.failedRequests = new FailedRequests(application, services.workspace.root, services.clock);
    this.#crashes = new ReplicaCrashes(services.clock, () => this.reconcile());
    this.settings = settingsOf(record.target.deploymentConfig);
    this.#keeper = new StatusKeeper(services.clock, this.#crashes, {
      facts: () => ({
        isRemoved: this.isRemoved,
        replicas: this.replicas,
        wantedReplicas: this.#wantedReplicas(),
        runningTargets: this.#runningTargets(),
        rollout: this.#rollout,
      }),
      announce: (kind, what) => this.#announce(kind, what),
    });
    this.#rollout = new Rollout(this.#rolloutContext, hasTargetRun(record));
    this.#resetAutoscaler(undefined);
  }

  /** The id of the deployment's row in the editor's tree. */
  get row(): string {
    return rowId.deployment(this.application, this.record.name);
  }

  get replicas(): readonly Replica[] {
    return this.#replicaSet.all;
  }

  get isRemoved(): boolean {
    return this.record.target.endTimeMs !== undefined;
  }

  /** Whether the target has taken over from the last good version, or has nothing to take over from. */
  get isTargetServing(): boolean {
    return this.#runningTargets() > 0 || !fallbackOf(this.record) || this.#wantedReplicas() === 0;
  }

  /** The settings of the version that takes the requests: the target, or the last good version until the target serves. */
  get servingSettings(): DeploymentSettings {
    const fallback = this.isTargetServing ? undefined : fallbackOf(this.record);
    return fallback ? settingsOf(fallback.deploymentConfig) : this.settings;
  }

  get outcome(): StatusKeeper["outcome"] {
    return this.#keeper.outcome;
  }

  /** Takes a new target. Deploying again what has failed tries again, since the cause may lie outside the code. */
  update(target: Revision): void {
    const wantedBefore = this.#wantedReplicas();
    const difference = this.outcome === "failed" ? "config" : differenceBetween(this.record.target, target);
    if (!haveSameReplicas(this.record.target, target)) this.#crashes.startAfresh();
    this.record = { ...this.record, target };
    this.settings = settingsOf(target.deploymentConfig);
    this.#keeper.cutShort = undefined;
    if (difference === "none") return this.listener.changed();

    this.#resetAutoscaler(wantedBefore);
    if (difference === "config") {
      this.#keeper.transition("reconfigured");
      this.#announce("update", `was deployed again, as version ${versionOf(target)}.`);
    } else {
      const wanted = this.#wantedReplicas();
      this.#keeper.transition(wanted > wantedBefore ? "scaledUp" : "scaledDown");
      this.#announce("scaling", `goes from ${wantedBefore} to ${count(wanted, "replica")}, as it was told to.`);
    }
    this.#rollout = new Rollout(this.#rolloutContext, this.#runningTargets() > 0 || hasTargetRun(this.record));
    // Trying again means a new replica in place of one that is stuck.
    for (const replica of this.#stuckReplicas()) this.#replicaSet.stop(replica);
    this.#reconcileWithoutBackoff();
  }

  /** If the target runs in full, makes it the version to fall back on. */
  promote(): void {
    const { target, lastGood } = this.record;
    if (this.#keeper.status !== "HEALTHY" || !this.#rollout.hasStarted) return;
    this.#rollout.noteSuccess();
    if (lastGood && differenceBetween(lastGood, target) === "none") return;
    this.record = { ...this.record, lastGood: target };
    this.listener.promoted();
  }

  /** Stops all replicas, gracefully and for good. */
  remove(): void {
    this.record = { ...this.record, target: { ...this.record.target, endTimeMs: this.services.clock.epochMs() } };
    this.autoscaler?.stop();
    this.#keeper.transition("deleted");
    this.#reconcileWithoutBackoff();
  }

  /**
   * Stops all replicas gracefully, for a stop of the runtime that began `usedMs` ago. The record stays as it is, so the next
   * runtime starts them again.
   */
  shutDown(listener: Pick<DeploymentListener, "cutShort">, usedMs: number): void {
    this.#shutdown = listener;
    this.autoscaler?.stop();
    this.#untilStable?.cancel();
    for (const replica of this.replicas) {
      if (replica.state !== "STOPPING") this.#replicaSet.stop(replica, "stopping", usedMs);
    }
    this.reconcile();
  }

  reconcile(): void {
    if (this.services.stopping.aborted) return;
    try {
      if (!this.#shutdown) this.#converge();
    } catch (error) {
      console.error(`Reconciling "${this.record.name}" failed:`, error);
      this.#rollout.failure = { message: `Troupe failed to manage it, and will try again: ${messageOf(error)}` };
      this.#keeper.transition("controllerFault");
      this.#backOff(INTERNAL_ERROR_DELAY_MS);
    }
    this.listener.changed();
  }

  routingTable(): RoutingTable {
    if (this.#shutdown) {
      return { revision: "stopped", replicas: [], maxQueuedRequests: 0, unavailable: toWireError(runtimeStopped()) };
    }
    const hasFallback = fallbackOf(this.record) !== undefined && !this.#rollout.isFallbackFailing;
    const isFailing = this.#rollout.isExhausted || this.#stuckReplicas().length > 0;
    const hasGivenUp = this.isRemoved || (isFailing && !hasFallback);
    const whyGivenUp = hasGivenUp ? this.#keeper.explanation : undefined;
    return routingTableOf(this.record.name, this.replicas, this.settings.maxQueuedRequests, whyGivenUp);
  }

  summary(): DeploymentSummary {
    const { name, target } = this.record;
    return {
      name,
      target: formatTarget(target.replicaConfig.code),
      version: versionOf(target),
      startTimeMs: target.startTimeMs,
      ...this.#keeper.info,
      location: this.#rollout.failure?.location,
      ...this.#crashes.info,
      impairment: this.#keeper.impairment ?? null,
      isOutdated: this.services.outdatedCode.isOutdated(target.replicaConfig.code.bundle),
      targetReplicas: this.#wantedReplicas(),
      updatedReplicas: this.#runningTargets(),
      isAutoscaled: this.autoscaler !== undefined,
      httpAdvice: httpAdviceFor(this.#replicaSet.httpTraits, this.settings),
      replicas: this.replicas.map((replica) => replica.info()),
      metrics: this.traffic.metrics(this.#replicaSet.ongoingRequests, this.#replicaSet.openConnections),
      failedRequests: this.failedRequests.infos,
    };
  }

  /** The dashboard's figures. Rates are those since the previous call. */
  sample(): Sample["values"] {
    const { ongoingRequests: ongoing, openConnections: connections, servingCount: replicas } = this.#replicaSet;
    return { ...this.traffic.sample(), ongoing, connections, replicas, target: this.#wantedReplicas() };
  }

  #converge(): void {
    const fallback = fallbackOf(this.record);
    const wanted = this.#wantedReplicas();
    this.#replicaSet.stepTowards({
      target: this.record.target,
      fallback,
      replicas: wanted,
      fallbackReplicas: this.#wantedFallbackReplicas(),
      hasGivenUp: this.#rollout.hasGivenUp,
      // A `userConfig` that has cost one replica is from then on tried only on new replicas.
      mayReconfigure: this.settings.userConfig !== undefined && this.#rollout.failedStarts === 0,
      mayStart: !this.#backoff,
    });

    const running = this.#runningTargets();
    if (running > 0) this.#rollout.hasStarted = true;
    // Requests are refused while every version fails, so nothing would wake the deployment from zero.
    if (wanted === 0) this.#rollout.forgetFallbackFailures();
    this.#untilStable?.cancel();
    if (this.isRemoved || this.#rollout.hasGivenUp) return;
    if (running === wanted && this.replicas.length === wanted) this.#settle();
    else if (this.#stuckReplicas().length > 0) this.#keeper.transition("startsExhausted");
  }

  /** Exactly the wanted replicas run. That makes the deployment healthy, unless they keep crashing or one does not answer. */
  #settle(): void {
    this.#crashes.noteRecovery();
    this.#rollout.failure = undefined;
    // A target that replaces a good version is on trial at first, so that the good version returns if the target dies at once.
    const isOnTrial = fallbackOf(this.record) !== undefined;
    if (!isOnTrial) this.#rollout.noteSuccess();
    if (this.#keeper.impairment) this.#keeper.transition("settled", "replicaUnhealthy");
    else this.#keeper.transition("settled");
    this.#untilStable = this.services.clock.after(STABLE_MS, () => {
      this.#rollout.noteStable();
      this.promote();
    });
    if (!isOnTrial) this.promote();
  }

  #startReplica(revision: Revision): Replica {
    const name = new ReplicaName(this.application, this.record.name, randomId(8));
    return new Replica(name, revision, this.services, {
      settings: () => this.settings,
      // A version that has run may have hung for a passing reason. Each try gets twice as long, in case it is only slow.
      startLimit: (replica) => ({
        seconds: (this.settings.startTimeoutS ?? DEFAULT_START_TIMEOUT_S) * 2 ** this.#rollout.stuckStarts,
        isEnforced: this.#rollout.hasStarted || !this.#isTarget(replica),
      }),
      changed: () => this.reconcile(),
      worked: (replica, activity) => {
        this.traffic.record(activity);
        for (const failure of activity.failures) this.failedRequests.record(failure, replica.revision);
      },
      failed: (replica, fault) => this.#onFault(replica, fault),
      cutShort: ({ hasFailed }, sentence) => {
        // The failure of a replica is in the status already, and should leave it when the deployment has recovered.
        if (!hasFailed) this.#keeper.cutShort = sentence;
        (this.#shutdown ?? this.listener).cutShort(sentence);
      },
    });
  }

  #onFault(replica: Replica, fault: ReplicaFault): void {
    this.#replicaSet.stop(replica);
    if (fault.kind === "crash" || fault.kind === "health") this.#crashes.record(fault.reason, replica.launchedAtMs);
    if (fault.kind === "stuck") this.#rollout.stuckStarts++;
    if (this.#isTarget(replica)) {
      this.#onTargetFault(replica, fault);
      this.#backOff(this.#rollout.restartDelayMs);
    } else {
      this.#crashes.startAfresh();
      this.#rollout.noteOldVersionFault(fault);
      this.#backOff(this.#rollout.fallbackRestartDelayMs);
    }
    this.reconcile();
  }

  #onTargetFault({ name }: Replica, fault: ReplicaFault): void {
    const hasFallback = fallbackOf(this.record) !== undefined;
    const verdict = this.#rollout.noteTargetFault(name.replicaTag, fault, hasFallback);
    if (verdict === "unhealthy") {
      // The sentence on the loop gives the same cause.
      if (this.#crashes.loop) this.#rollout.failure = undefined;
      return this.#keeper.transition("replicaUnhealthy");
    }
    // A target that fails its trial is back to being deployed.
    const hasFailedTrial = fault.kind === "crash";
    if (hasFailedTrial || this.#keeper.status === "HEALTHY") this.#keeper.transition("reconfigured");
    if (hasFailedTrial && this.#rollout.hasReachedStartLimit) this.#stopTargetsUnlessOneIsStable();
    if (this.#rollout.isExhausted || fault.kind === "stuck") this.#keeper.transition("startsExhausted");
  }

  /** Replicas that crash in turn are never all down at once, and would keep a version that cannot run from being given up. */
  #stopTargetsUnlessOneIsStable(): void {
    const targets = this.replicas.filter((replica) => replica.state !== "STOPPING" && this.#isTarget(replica));
    if (targets.some(({ servingMs }) => isStable(servingMs))) return;
    for (const replica of targets) this.#replicaSet.stop(replica);
  }

  /** A wait that is under way is not made longer. */
  #backOff(delayMs: number): void {
    if (delayMs > 0) this.#backoff ??= this.services.clock.after(delayMs, () => this.#reconcileWithoutBackoff());
  }

  #reconcileWithoutBackoff(): void {
    this.#backoff?.cancel();
    this.#backoff = undefined;
    this.reconcile();
  }

  /** A redeploy passes `currentReplicas`, and so keeps the number of replicas that the load has led to. */
  #resetAutoscaler(currentReplicas: number | undefined): void {
    this.autoscaler?.stop();
    const { autoscaling } = this.settings;
    const scalable = {
      servingReplicas: () => this.#replicaSet.servingCount,
      maxBatchSize: () => this.#replicaSet.maxBatchSize,
      load: () => this.#replicaSet.ongoingRequests + this.#replicaSet.openConnections + this.traffic.queued,
      moved: (move: ScalingMove) => this.#onAutoscaled(move),
    };
    this.autoscaler = autoscaling && new Autoscaler(autoscaling, scalable, this.services.clock, currentReplicas);
  }

  #onAutoscaled({ from, to, reason, isWithinBounds }: ScalingMove): void {
    this.#announce("scaling", `goes from ${from} to ${count(to, "replica")}: ${reason}.`);
    // Replicas that are outside the bounds move because of the options, which the status shows as ordinary scaling.
    if (from === 0 || isWithinBounds) this.#keeper.transition(to > from ? "autoscaledUp" : "autoscaledDown");
    else if (this.#keeper.status === "HEALTHY") this.#keeper.transition(to > from ? "scaledUp" : "scaledDown");
    this.reconcile();
  }

  #announce(kind: RuntimeEvent["kind"], what: string): void {
    this.services.events.add(kind, `Deployment "${this.record.name}" ${what}`, this.row);
  }

  #wantedReplicas(): number {
    if (this.isRemoved) return 0;
    return this.autoscaler?.target ?? this.settings.numReplicas;
  }

  #wantedFallbackReplicas(): number {
    const fallback = fallbackOf(this.record);
    if (!fallback) return 0;
    // `troupe serve` starts what its file declares, or fails. It never answers with the code of an earlier run.
    if (this.services.production?.isReady === false && this.record.target.isDeclared) return 0;
    if (!this.autoscaler) return fallback.deploymentConfig.numReplicas;
    // When a deployment wakes from zero, the target gets its chance before the old version is started.
    return this.#rollout.failedStarts > 0 ? this.#wantedReplicas() : 0;
  }

  #isTarget({ revision }: Replica): boolean {
    return haveSameReplicas(revision, this.record.target);
  }

  #stuckReplicas(): Replica[] {
    return this.replicas.filter((replica) => replica.isOverdue && this.#isTarget(replica));
  }

  #runningTargets(): number {
    return this.#replicaSet.runningCountOf(this.record.target);
  }
}
