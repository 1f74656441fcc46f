import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { RuntimeEvent, Sample } from "../../contracts/dashboard/messages";
import { ReplicaName } from "../../contracts/deployments/replica-name";
import type { DeploymentSummary } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import { toWireError } from "../../contracts/errors/wire-error";
import type { RoutingTable } from "../../contracts/routing";
import { formatTarget } from "../../contracts/target";
import { STABLE_MS } from "../actors/restart-policy";
import type { Services } from "../services";
import type { DeploymentInfo, DeploymentRecord } from "../store/records";
import { Attempts } from "./attempts";
import { Autoscaler } from "./autoscaler";
import { FailedRequests } from "./failed-requests";
import { planReplicas } from "./plan";
import { Replica, type ReplicaFault } from "./replica";
import { differenceBetween, haveSameCode, haveSameReplicas, versionOf } from "./revision";
import { scalingConfig, type ScalingConfig, withinBounds } from "./scaling-policy";
import { Traffic } from "./traffic";
import { type DeploymentEvent, nextStatus, type StatusState } from "./transitions";

export interface DeploymentListener {
  /** Its status or its routing table may have changed. */
  changed(): void;
  /** Its record has a new `lastGood`, and should be stored. */
  promoted(): void;
}

/** Keeps one deployment's replicas in step with its record. Starting, scaling, updating and recovering are one step. */
export class Deployment {
  readonly traffic = new Traffic();
  readonly failedRequests: FailedRequests;
  replicas: Replica[] = [];
  autoscaler: Autoscaler | undefined;

  #state: StatusState = { status: "UPDATING", statusTrigger: "CONFIG_UPDATE_STARTED" };
  #sinceMs = Date.now();
  #attempts: Attempts;
  #backoff: NodeJS.Timeout | undefined;
  #trial: NodeJS.Timeout | undefined;

  constructor(
    private readonly application: string,
    public record: DeploymentRecord,
    private readonly services: Services,
    private readonly listener: DeploymentListener,
  ) {
    this.failedRequests = new FailedRequests(application, services.workspace.root);
    this.#attempts = new Attempts(record.lastGood !== undefined && !this.#fallback());
    this.#resetAutoscaler(undefined);
  }

  get row(): string {
    return `deployment/${this.application}#${this.record.name}`;
  }

  get isRemoved(): boolean {
    return this.record.target.endTimeMs !== undefined;
  }

  /** Whether the target has taken over from the last good version, or there is none. */
  get isTargetServing(): boolean {
    return this.#runningTargets() > 0 || !this.#fallback() || this.#wanted() === 0;
  }

  /** For whoever waits for a deploy. With some replicas failing again and again, it may stay `UPDATING` for good. */
  get outcome(): "running" | "failed" | undefined {
    const { status } = this.#state;
    if (status === "HEALTHY") return "running";
    return status === "DEPLOY_FAILED" || status === "UNHEALTHY" || this.#attempts.failedStarts >= this.#startLimit()
      ? "failed"
      : undefined;
  }

  /** Takes a new target. Deploying what has failed once more tries again, since the cause may lie outside the code. */
  update(target: DeploymentInfo): void {
    const wanted = this.#wanted();
    const difference = this.outcome === "failed" ? "config" : differenceBetween(this.record.target, target);
    this.record = { ...this.record, target };
    if (difference === "none") return this.listener.changed();
    this.#resetAutoscaler(wanted);
    this.#apply(difference === "config" ? "reconfigured" : this.#wanted() > wanted ? "scaledUp" : "scaledDown");
    if (difference === "config") this.#tell("update", `was deployed again, as version ${versionOf(target)}.`);
    else this.#tell("scaling", `goes from ${wanted} to ${count(this.#wanted(), "replica")}, as it was told to.`);
    this.#attempts = new Attempts(this.#runningTargets() > 0);
    this.#reconcileNow();
  }

  /** Makes a target that runs in full the version to fall back on. */
  promote(): void {
    const { target, lastGood } = this.record;
    if (this.#state.status !== "HEALTHY" || !this.#attempts.hasStarted) return;
    this.#attempts.failedStarts = this.#attempts.failedFallbacks = 0;
    if (lastGood && differenceBetween(lastGood, target) === "none") return;
    this.record = { ...this.record, lastGood: target };
    this.listener.promoted();
  }

  /** Stops all replicas, gracefully. */
  remove(): void {
    this.record = { ...this.record, target: { ...this.record.target, endTimeMs: Date.now() } };
    this.autoscaler?.stop();
    this.#apply("deleted");
    this.#reconcileNow();
  }

  reconcile(): void {
    if (this.services.stopping.aborted) return;
    try {
      this.#converge();
    } catch (error) {
      console.error(`Reconciling "${this.record.name}" failed:`, error);
      this.#attempts.failure = { text: `Troupe failed to manage it, and will try again: ${messageOf(error)}` };
      this.#apply("controllerFault");
      this.#backoff ??= setTimeout(() => this.#reconcileNow(), 1000);
    }
    this.listener.changed();
  }

  routingTable(): RoutingTable {
    const deploymentName = this.record.name;
    const { maxQueuedRequests } = this.record.target.deploymentConfig;
    const replicas = this.replicas.flatMap(({ actor: { location }, name, limit }) =>
      location
        ? {
            deploymentName,
            replicaTag: name.replicaTag,
            actorHandle: location,
            maxConcurrentQueries: limit,
            isCrossLanguage: false,
          }
        : [],
    );
    const isHopeless = this.isRemoved || (this.#isExhausted() && !this.#usableFallback());
    const unavailable =
      replicas.length === 0 && isHopeless
        ? toWireError(
            troupeError("DEPLOYMENT_UNAVAILABLE", `Deployment "${deploymentName}" has no replica. ${this.#message()}`),
          )
        : undefined;
    const limits = replicas.map(({ replicaTag, maxConcurrentQueries }) => [replicaTag, maxConcurrentQueries]);
    return {
      revision: JSON.stringify([limits, maxQueuedRequests, unavailable?.message]),
      replicas,
      maxQueuedRequests,
      unavailable,
    };
  }

  summary(): DeploymentSummary {
    const { name, target } = this.record;
    return {
      name,
      target: formatTarget(target.replicaConfig.code),
      version: versionOf(target),
      startTimeMs: target.startTimeMs,
      ...this.#state,
      sinceMs: this.#sinceMs,
      message: this.#message(),
      location: this.#attempts.failure?.location,
      targetReplicas: this.#wanted(),
      isAutoscaled: this.autoscaler !== undefined,
      replicas: this.replicas.map(({ name: { replicaTag }, state, actor, revision }) => ({
        tag: replicaTag,
        state,
        pid: actor.pid,
        node: actor.node,
        version: versionOf(revision),
      })),
      metrics: this.traffic.metrics(this.#ongoing()),
      failedRequests: this.failedRequests.infos,
    };
  }

  sample(): Sample["values"] {
    const replicas = this.replicas.filter(({ isServing }) => isServing).length;
    return { ...this.traffic.sample(), ongoing: this.#ongoing(), replicas, target: this.#wanted() };
  }

  #tell(kind: RuntimeEvent["kind"], what: string): void {
    this.services.events.add(kind, `Deployment "${this.record.name}" ${what}`, this.row);
  }

  #converge(): void {
    const { target } = this.record;
    const fallback = this.#fallback();
    const wanted = this.#wanted();
    const live = this.replicas
      .filter(({ state }) => state !== "STOPPING")
      .map((replica) => {
        const isOf = (revision?: DeploymentInfo): boolean =>
          revision !== undefined && haveSameReplicas(replica.revision, revision);
        const version = isOf(target) ? "target" : isOf(fallback) ? "fallback" : "outdated";
        return {
          replica,
          version,
          isRunning: version === "target" ? replica.state === "RUNNING" : replica.isServing,
        } as const;
      });
    // One that is being reconfigured still serves, and needs no stand-in.
    const fallbackReplicas = Math.max(
      0,
      this.#fallbackReplicas() - live.filter(({ replica }) => replica.state === "UPDATING").length,
    );
    const plan = planReplicas({ replicas: wanted, fallbackReplicas, hasGivenUp: this.#hasGivenUp() }, live);

    // A `userConfig` that has cost one replica is from then on tried only on new ones.
    const mayReconfigure = target.deploymentConfig.userConfig !== undefined && this.#attempts.failedStarts === 0;
    const reconfigurable = live.filter(
      (entry) =>
        mayReconfigure &&
        entry.version !== "target" &&
        entry.replica.state === "RUNNING" &&
        haveSameCode(entry.replica.revision, target),
    );
    const converted = reconfigurable.slice(0, plan.startTarget);
    for (const { replica } of converted) replica.reconfigure(target);
    for (const entry of plan.stop) if (!converted.includes(entry)) this.#stop(entry.replica);
    this.#makeRoom();
    if (!this.#backoff) {
      for (let left = plan.startTarget - converted.length; left > 0; left--) this.#start(target);
      if (fallback) for (let left = plan.startFallback; left > 0; left--) this.#start(fallback);
    }
    for (const replica of this.replicas) replica.applyLimit();

    const running = this.#runningTargets();
    if (running > 0) this.#attempts.hasStarted = true;
    if (this.isRemoved || this.#hasGivenUp() || running !== wanted || this.replicas.length !== wanted) return;
    this.#apply("settled");
    this.#attempts.failure = undefined;
    clearTimeout(this.#trial);
    if (fallback) this.#trial = setTimeout(() => this.promote(), STABLE_MS);
    else this.promote();
  }

  /** With no room for both versions, as with one GPU, an old replica has to go before its successor can start. */
  #makeRoom(): void {
    const isTarget = ({ revision }: Replica): boolean => haveSameReplicas(revision, this.record.target);
    const waiting = this.replicas.find((replica) => isTarget(replica) && replica.actor.waitReason);
    if (!waiting || this.replicas.some(({ state }) => state === "STOPPING")) return;
    const old = this.replicas.find(
      (replica) => !isTarget(replica) && replica.isServing && waiting.isWaitingFor(replica),
    );
    if (!old) return;
    this.#tell("update", `stops replica ${old.name.replicaTag} first, since there is no room for both versions.`);
    this.#stop(old);
  }

  #start(revision: DeploymentInfo): void {
    const replica: Replica = new Replica(
      new ReplicaName(this.application, this.record.name, randomId(8)),
      revision,
      this.services,
      {
        settings: () => this.record.target.deploymentConfig,
        changed: () => this.reconcile(),
        worked: (activity) => {
          this.traffic.record(activity);
          for (const failure of activity.failures) this.failedRequests.record(failure, replica.revision);
        },
        failed: (failed, fault) => this.#onFault(failed, fault),
      },
    );
    this.replicas.push(replica);
  }

  #stop(replica: Replica): void {
    void replica.stop().then(() => {
      this.replicas = this.replicas.filter((other) => other !== replica);
      this.reconcile();
    });
  }

  #onFault(replica: Replica, fault: ReplicaFault): void {
    const attempts = this.#attempts;
    this.#stop(replica);
    if (!haveSameReplicas(replica.revision, this.record.target)) {
      // What happens to a version on its way out says nothing about the one that was deployed.
      if (performance.now() - (replica.runningSinceMs ?? Infinity) < STABLE_MS) attempts.failedFallbacks++;
    } else if (attempts.note(replica, fault, this.#fallback() !== undefined) === "health") {
      this.#apply("replicaUnhealthy");
    } else {
      if (this.#state.status === "HEALTHY") this.#apply("reconfigured");
      if (this.#isExhausted()) this.#apply("startsExhausted");
    }
    const delayMs = attempts.delayMs(this.#wanted());
    if (delayMs > 0) this.#backoff ??= setTimeout(() => this.#reconcileNow(), delayMs);
    this.reconcile();
  }

  #reconcileNow(): void {
    clearTimeout(this.#backoff);
    this.#backoff = undefined;
    this.reconcile();
  }

  /** A redeploy keeps the number of replicas that the load has led to. */
  #resetAutoscaler(current: number | undefined): void {
    this.autoscaler?.stop();
    const options = this.record.target.deploymentConfig.autoscaling;
    if (!options) return void (this.autoscaler = undefined);
    const config = (): ScalingConfig =>
      scalingConfig(options, this.replicas.findLast(({ activity }) => activity)?.activity?.batching?.maxBatchSize);
    const running = (): number => this.replicas.filter(({ isServing }) => isServing).length;
    const moved = (from: number, to: number, load: number): void => {
      const why = `it had ${Number(load.toFixed(1))} requests running or waiting, and aims for ${config().targetOngoingRequests} in each`;
      this.#tell("scaling", `goes from ${from} to ${count(to, "replica")}: ${why}.`);
      if (from === 0 || withinBounds(config(), running()) === running()) {
        this.#apply(to > from ? "autoscaledUp" : "autoscaledDown");
      } else if (this.#state.status === "HEALTHY") this.#apply(to > from ? "scaledUp" : "scaledDown");
      this.reconcile();
    };
    this.autoscaler = new Autoscaler(
      { config, running, moved, load: () => this.#ongoing() + this.traffic.queued },
      current ?? config().initialReplicas,
    );
  }

  #apply(event: DeploymentEvent): void {
    const next = nextStatus(this.#state, event);
    if (next.status !== this.#state.status || event === "reconfigured") this.#sinceMs = Date.now();
    const hasChanged = next.status !== this.#state.status;
    this.#state = next;
    if (hasChanged && next.status === "DEPLOY_FAILED") {
      this.#tell("failure", `could not be started. ${this.#attempts.failure?.text ?? ""}`);
    } else if (hasChanged && next.status === "HEALTHY") {
      this.#tell("update", `is healthy, with ${count(this.#wanted(), "replica")}.`);
    }
  }

  #message(): string {
    const warnings = [...new Set(this.replicas.flatMap(({ warning }) => warning ?? []))];
    if (this.#state.status === "HEALTHY") return warnings.join(" ");
    const since = `Since ${new Date(this.#sinceMs).toLocaleString("sv-SE")}.`;
    const { failure, failedStarts } = this.#attempts;
    const stopping = this.replicas.filter(({ state }) => state === "STOPPING").length;
    if (this.isRemoved) return `It is being deleted, with ${count(stopping, "replica")} left. ${since}`;
    if (failure && this.#hasGivenUp()) {
      const serving = this.replicas.some(({ isServing }) => isServing) ? " The previous version goes on serving." : "";
      return `${failure.text}\nGave up after ${count(failedStarts, "try", "tries")}; deploy again to retry.${serving} ${since}`;
    }
    const progress = `${this.#runningTargets()} of ${count(this.#wanted(), "replica")} running${stopping > 0 ? `, ${stopping} stopping` : ""}.`;
    return `${[progress, ...warnings, failure?.text].filter(Boolean).join(" ")}\n${since}`;
  }

  #wanted(): number {
    return this.isRemoved ? 0 : (this.autoscaler?.target ?? this.record.target.deploymentConfig.numReplicas);
  }

  #ongoing(): number {
    return this.replicas.reduce((sum, { activity }) => sum + (activity?.ongoing ?? 0), 0);
  }

  /** The last good version, where its replicas differ from the target's. */
  #fallback(): DeploymentInfo | undefined {
    const { target, lastGood } = this.record;
    return lastGood && !haveSameReplicas(lastGood, target) ? lastGood : undefined;
  }

  #usableFallback(): DeploymentInfo | undefined {
    return this.#attempts.failedFallbacks < this.#startLimit() ? this.#fallback() : undefined;
  }

  #fallbackReplicas(): number {
    if (!this.autoscaler) return this.#usableFallback()?.deploymentConfig.numReplicas ?? 0;
    // When it wakes from zero, the version that was deployed gets its chance before the old one is started.
    return this.#usableFallback() && this.#attempts.failedStarts > 0 ? this.#wanted() : 0;
  }

  #runningTargets(): number {
    return this.replicas.filter(
      ({ state, revision }) => state === "RUNNING" && haveSameReplicas(revision, this.record.target),
    ).length;
  }

  #startLimit(): number {
    return Math.min(this.record.target.deploymentConfig.maxConstructorRetryCount, 3 * Math.max(1, this.#wanted()));
  }

  #isExhausted(): boolean {
    return this.#attempts.failedStarts >= this.#startLimit() && this.#runningTargets() === 0;
  }

  #hasGivenUp(): boolean {
    return this.#isExhausted() && !this.#attempts.hasStarted;
  }
}
