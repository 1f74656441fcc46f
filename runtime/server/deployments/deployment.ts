import { fileNameFor } from "../../io/workspace";
import type { LogSource } from "../../protocol/control";
import { type SourceLocation, TroupeError, troupeError } from "../../protocol/errors";
import { count } from "../../protocol/format";
import type { RoutingTable } from "../../protocol/routing";
import type { DeploymentStatus, DeploymentSummary, ReplicaState } from "../../protocol/status";
import { formatTarget } from "../../protocol/target";
import { toWireError } from "../../protocol/wire-error";
import { backoffMs, STABLE_MS } from "../actors/restart-policy";
import type { Death, SupervisedActor } from "../actors/supervised-actor";
import { randomId } from "../ids";
import type { Services } from "../services";
import type { DeploymentRecord, Revision } from "../store/records";
import { planReplicas, type PlannedReplica } from "./plan";
import { differenceBetween, replicaVersionOf, settingsOf } from "./revision";
import { type DeploymentEvent, nextStatus } from "./transitions";

interface Replica {
  readonly tag: string;
  readonly version: string;
  readonly actor: SupervisedActor;
  readonly createdMs: number;
  isStopping: boolean;
}

export interface DeploymentListener {
  /** Its status or its routing table may have changed. */
  changed(): void;
  /** The target runs in full, and is the one to fall back on from now on. */
  settled(): void;
}

const MAX_LOGS_SHOWN = 10;

/** Keeps one deployment's replicas in step with its record. Starting, scaling, updating and recovering are one step. */
export class Deployment {
  #status: DeploymentStatus = "UPDATING";
  #failure: { readonly text: string; readonly location?: SourceLocation | undefined } | undefined;
  #replicas: Replica[] = [];
  /** Failed starts of the target version, and of the one to fall back on, since the last deploy or settling. */
  #failedStarts = { target: 0, fallback: 0 };
  #hasStarted: boolean;
  #crashStreak = 0;
  #backoff: NodeJS.Timeout | undefined;
  #trial: NodeJS.Timeout | undefined;
  #isRemoved = false;

  constructor(
    private readonly application: string,
    public record: DeploymentRecord,
    private readonly services: Services,
    private readonly listener: DeploymentListener,
  ) {
    this.#hasStarted = record.lastGood !== undefined && !this.#fallback();
  }

  get hasFailed(): boolean {
    return this.#status === "DEPLOY_FAILED" || this.#status === "UNHEALTHY";
  }

  /** Some replicas run, but the others keep failing to start. It goes on trying; nobody should wait for that. */
  get isStuck(): boolean {
    return this.#status !== "HEALTHY" && this.#failedStarts.target >= this.#startLimit();
  }

  get isEmpty(): boolean {
    return this.#replicas.length === 0;
  }

  /** The revision whose route and limits apply. A new one takes over when its first replica runs. */
  get serving(): Revision {
    return this.#isTargetRunning() ? this.record.target : (this.#fallback() ?? this.record.target);
  }

  /** Takes a new target. Deploying what has failed once more tries again, since the cause may lie outside the code. */
  update(record: DeploymentRecord): void {
    const [before, after] = [this.record.target, record.target];
    const difference = this.hasFailed || this.isStuck ? "config" : differenceBetween(before, after);
    this.record = record;
    if (difference === "none") return;
    if (difference === "count") {
      this.#apply(settingsOf(after).numReplicas > settingsOf(before).numReplicas ? "scaledUp" : "scaledDown");
    } else {
      this.#apply("reconfigured");
      this.#hasStarted = this.#isTargetRunning();
      this.#failure = undefined;
    }
    this.#failedStarts = { target: 0, fallback: 0 };
    this.#crashStreak = 0;
    this.#endBackoff();
  }

  /** Makes a target that runs in full the revision to fall back on. */
  promote(): void {
    if (this.#status !== "HEALTHY") return;
    this.#failedStarts = { target: 0, fallback: 0 };
    const { target, lastGood } = this.record;
    if (lastGood && differenceBetween(lastGood, target) === "none") return;
    this.record = { ...this.record, lastGood: target };
    this.listener.settled();
  }

  /** Stops all replicas, gracefully. `isEmpty` says when that is done. */
  remove(): void {
    this.#isRemoved = true;
    this.#apply("reconfigured");
    this.#endBackoff();
  }

  reconcile(): void {
    if (this.services.stopping.aborted) return;
    const { target } = this.record;
    const fallback = this.#fallback();
    const wanted = settingsOf(target).numReplicas;
    const versions = new Map<string | undefined, PlannedReplica["version"]>([
      [fallback && replicaVersionOf(fallback), "fallback"],
      [replicaVersionOf(target), "target"],
    ]);
    const live = this.#replicas
      .filter(({ isStopping }) => !isStopping)
      .map((replica) => ({
        replica,
        isRunning: stateOf(replica) === "RUNNING",
        version: versions.get(replica.version) ?? "outdated",
      }));

    const fallbackReplicas = fallback && !this.#isExhausted("fallback") ? settingsOf(fallback).numReplicas : 0;
    const plan = this.#isRemoved
      ? { startTarget: 0, startFallback: 0, stop: live }
      : planReplicas({ replicas: wanted, fallbackReplicas, hasGivenUp: this.#hasGivenUp() }, live);
    for (const { replica } of plan.stop) this.#stop(replica);
    if (!this.#backoff) {
      for (let left = plan.startTarget; left > 0; left--) this.#start(target);
      if (fallback) for (let left = plan.startFallback; left > 0; left--) this.#start(fallback);
    }

    const ready = live.filter(({ isRunning, version }) => isRunning && version === "target").length;
    if (!this.#isRemoved && ready === wanted && this.#replicas.length === wanted) this.#settle();
    this.listener.changed();
  }

  routingTable(): RoutingTable {
    const { maxConcurrentQueries, maxQueuedRequests } = settingsOf(this.serving);
    const replicas = this.#replicas.flatMap(({ actor }) => actor.location ?? []);
    const isHopeless =
      this.#isRemoved || (this.#isExhausted("target") && (!this.#fallback() || this.#isExhausted("fallback")));
    const why = this.#isRemoved ? "It is being deleted." : this.#message();
    const unavailable =
      replicas.length === 0 && isHopeless
        ? toWireError(troupeError("DEPLOYMENT_UNAVAILABLE", `Deployment "${this.record.name}" has no replica. ${why}`))
        : undefined;
    const incarnations = replicas.map(({ incarnation }) => incarnation);
    const revision = JSON.stringify([incarnations, maxConcurrentQueries, maxQueuedRequests, unavailable?.message]);
    return { revision, replicas, maxConcurrentQueries, maxQueuedRequests, unavailable };
  }

  summary(): DeploymentSummary {
    const { name, target } = this.record;
    return {
      name,
      target: formatTarget(target.code),
      status: this.#status,
      message: this.#message(),
      location: this.hasFailed ? this.#failure?.location : undefined,
      targetReplicas: settingsOf(target).numReplicas,
      replicas: this.#replicas.map((replica) => ({
        tag: replica.tag,
        state: stateOf(replica),
        pid: replica.actor.pid,
      })),
    };
  }

  /** The logs of the latest replicas, dead ones included; or that of the replica with this tag. */
  logs(tag?: string): LogSource[] {
    const { logs } = this.services;
    const prefix = this.#logName("");
    const suffixes = logs.names(prefix).map((name) => name.slice(prefix.length));
    const current = this.#replicas.map((replica) => replica.tag.slice(this.#tag("").length));
    const all = [...new Set([...suffixes.slice(-MAX_LOGS_SHOWN), ...current])];
    const chosen =
      tag === undefined ? all : [...suffixes, ...current].filter((suffix) => this.#tag(suffix) === tag).slice(0, 1);
    return chosen.map((suffix) => ({ label: tag === undefined ? suffix : "", path: logs.path(this.#logName(suffix)) }));
  }

  #start(revision: Revision): void {
    const suffix = randomId(8);
    const tag = this.#tag(suffix);
    const { code, args, options } = revision;
    const maxConcurrency = settingsOf(revision).maxConcurrentQueries;
    const actor = this.services.supervisor.start({
      id: randomId(),
      subject: `Replica ${tag}`,
      host: { role: "replica", address: this.record.name, code, args, rules: { maxConcurrency } },
      environment: options,
      shared: false,
      log: this.#logName(suffix),
      maxRestarts: 0,
    });
    const replica = {
      tag,
      version: replicaVersionOf(revision),
      actor,
      createdMs: performance.now(),
      isStopping: false,
    };
    this.#replicas.push(replica);
    actor.changes.subscribe(() => {
      if (replica.isStopping || this.services.stopping.aborted) return;
      if (actor.death) this.#onDeath(replica, actor.death);
      else if (this.#isTargetRunning()) this.#hasStarted = true;
      this.reconcile();
    });
  }

  #stop(replica: Replica): void {
    replica.isStopping = true;
    void replica.actor.stop("leaving", settingsOf(this.record.target).gracefulShutdownTimeoutS * 1000).then(() => {
      this.#replicas = this.#replicas.filter((other) => other !== replica);
      this.reconcile();
    });
  }

  #onDeath(replica: Replica, { reason, error, signal }: Death): void {
    this.#replicas = this.#replicas.filter((other) => other !== replica);
    const location = error instanceof TroupeError ? error.location : undefined;
    const isTarget = replica.version === replicaVersionOf(this.record.target);
    const isEarly = performance.now() - replica.createdMs < STABLE_MS;
    // Until a new version has proved itself, dying just after the start is failing to start, and the old one returns.
    const isOnTrial = isEarly && signal !== "SIGKILL" && this.#fallback() !== undefined;
    if (!isTarget) {
      if (!replica.actor.hasRun || isEarly) this.#failedStarts.fallback++;
    } else if (replica.actor.hasRun && !isOnTrial) {
      this.#crashStreak = isEarly ? this.#crashStreak + 1 : 1;
      this.#failure = { text: `Replica ${replica.tag} died and is being replaced: ${reason}` };
      this.#apply("replicaUnhealthy");
    } else {
      if (replica.actor.hasRun) {
        this.#hasStarted = false;
        this.#apply("reconfigured");
      }
      this.#failedStarts.target++;
      this.#failure = { text: `A replica could not start: ${reason}`, location };
      if (this.#isExhausted("target")) this.#apply("startsExhausted");
    }
    const delayMs = backoffMs(
      Math.max(this.#crashStreak, Math.ceil(this.#failedStarts.target / settingsOf(this.record.target).numReplicas)),
    );
    if (delayMs > 0) this.#backoff ??= setTimeout(() => this.#endBackoff(), delayMs);
  }

  #endBackoff(): void {
    clearTimeout(this.#backoff);
    this.#backoff = undefined;
    this.reconcile();
  }

  #settle(): void {
    this.#apply("settled");
    this.#failure = undefined;
    clearTimeout(this.#trial);
    if (this.#fallback()) this.#trial = setTimeout(() => this.promote(), STABLE_MS);
    else this.promote();
  }

  #apply(event: DeploymentEvent): void {
    this.#status = nextStatus(this.#status, event);
  }

  #message(): string {
    if (this.#status === "HEALTHY") return "";
    if (this.#isRemoved) return `Stopping ${count(this.#replicas.length, "replica")}.`;
    const { numReplicas } = settingsOf(this.record.target);
    const progress = `${this.#runningTargets()} of ${count(numReplicas, "replica")} running.`;
    if (!this.#failure) return progress;
    if (!this.#hasGivenUp()) return `${progress} ${this.#failure.text}`;
    const serving = this.#replicas.length > 0 && this.#fallback() ? " The previous version goes on serving." : "";
    return `${this.#failure.text}\nGave up after ${count(this.#failedStarts.target, "try", "tries")}; deploy again to retry.${serving}`;
  }

  /** The last good revision, where its replicas differ from the target's. */
  #fallback(): Revision | undefined {
    const { target, lastGood } = this.record;
    return lastGood && replicaVersionOf(lastGood) !== replicaVersionOf(target) ? lastGood : undefined;
  }

  #runningTargets(): number {
    const version = replicaVersionOf(this.record.target);
    return this.#replicas.filter((replica) => replica.version === version && stateOf(replica) === "RUNNING").length;
  }

  #isTargetRunning(): boolean {
    return this.#runningTargets() > 0;
  }

  #startLimit(): number {
    const { maxConstructorRetryCount, numReplicas } = settingsOf(this.record.target);
    return Math.min(maxConstructorRetryCount, 3 * numReplicas);
  }

  #isExhausted(version: "target" | "fallback"): boolean {
    return this.#failedStarts[version] >= this.#startLimit() && !this.#isTargetRunning();
  }

  /** A version that has run before is tried again and again; one that never has is not. */
  #hasGivenUp(): boolean {
    return this.#isExhausted("target") && !this.#hasStarted;
  }

  #tag(suffix: string): string {
    return `${this.application}#${this.record.name}#${suffix}`;
  }

  #logName(suffix: string): string {
    return `replica-${fileNameFor(this.application, this.record.name)}-${suffix}`;
  }
}

function stateOf({ actor, isStopping }: Replica): ReplicaState {
  if (isStopping) return "STOPPING";
  return actor.state === "ALIVE" ? "RUNNING" : "STARTING";
}
