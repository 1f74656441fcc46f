import { setTimeout as sleep } from "node:timers/promises";
import { ignore, settlesWithin } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { formatDuration } from "../../base/words";
import { fits } from "../../contracts/cluster/resources";
import type { ReplicaActivity } from "../../contracts/deployments/metrics";
import type { ReplicaName } from "../../contracts/deployments/replica-name";
import type { ReplicaState } from "../../contracts/deployments/status";
import { hasCode, type SourceLocation, TroupeError } from "../../contracts/errors/errors";
import type { ReplicaCommand } from "../../contracts/worker";
import { fileNameFor } from "../../storage/workspace";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Services } from "../services";
import type { DeploymentInfo } from "../store/records";
import { resourceNeedOf } from "../workers/placement";

/** Why a replica is of no more use. */
export interface ReplicaFault {
  /** `start`: it never became what it should be. `crash`: its process ended. `health`: it failed its checks. */
  readonly kind: "start" | "crash" | "health";
  readonly reason: string;
  readonly location?: SourceLocation | undefined;
  readonly signal?: string | null | undefined;
}

export interface ReplicaListener {
  /** The settings that apply now. They change without a restart. */
  settings(): DeploymentInfo["deploymentConfig"];
  changed(): void;
  worked(activity: ReplicaActivity): void;
  failed(replica: Replica, fault: ReplicaFault): void;
}

const FAILURES_UNTIL_UNHEALTHY = 3;
const SLOW_START_MS = 30_000;
const DEFAULT_LIMIT = 100;

/** One replica, from its start through its health checks to its stop. */
export class Replica {
  state: ReplicaState = "STARTING";
  readonly actor: SupervisedActor;
  activity: ReplicaActivity | undefined;
  /** When it began to serve. */
  runningSinceMs: number | undefined;

  readonly #over = new AbortController();
  #limit: number;
  #stateSinceMs = performance.now();
  #progressMs = performance.now();

  constructor(
    readonly name: ReplicaName,
    public revision: DeploymentInfo,
    private readonly services: Services,
    private readonly listener: ReplicaListener,
  ) {
    const id = randomId();
    const { code, args, actorOptions } = revision.replicaConfig;
    const { userConfig } = revision.deploymentConfig;
    this.#limit = this.limit;
    this.actor = services.supervisor.start({
      id,
      subject: `Replica ${name.replicaTag}`,
      row: `replica/${name.replicaTag}`,
      host: {
        role: "replica",
        address: id,
        application: name.app,
        deployment: name.deployment,
        code,
        args,
        userConfig,
        maxConcurrentQueries: this.#limit,
      },
      environment: actorOptions,
      place: resourceNeedOf(actorOptions),
      shared: false,
      log: replicaLog(name),
      maxRestarts: 0,
      origin: revision.deployerJobId,
    });
    this.actor.changes.subscribe(() => this.#onActorChange());
    sleep(SLOW_START_MS + 100, undefined, { signal: this.#over.signal }).then(() => listener.changed(), ignore);
  }

  get isServing(): boolean {
    return this.state === "RUNNING" || this.state === "UPDATING";
  }

  /** Requests at once. Left to itself, it is high enough for the replica's batches to fill. */
  get limit(): number {
    return (
      this.listener.settings().maxConcurrentQueries ?? Math.max(DEFAULT_LIMIT, this.activity?.batching?.capacity ?? 0)
    );
  }

  /** What is odd about it without being a fault. */
  get warning(): string | undefined {
    const { ongoing = 0, batching } = this.activity ?? {};
    const inStateMs = performance.now() - this.#stateSinceMs;
    const stalledMs = performance.now() - this.#progressMs;
    if (this.state === "STARTING" && this.actor.message) return this.actor.message;
    if ((this.state === "STARTING" || this.state === "UPDATING") && inStateMs > SLOW_START_MS) {
      return `Replica ${this.name.replicaTag} has been ${this.state.toLowerCase()} for more than ${SLOW_START_MS / 1000} s.`;
    }
    if (this.isServing && ongoing >= this.limit && stalledMs > this.listener.settings().healthCheckTimeoutS * 1000) {
      return `Replica ${this.name.replicaTag} is alive, but full, and has finished no request for ${formatDuration(stalledMs)}.`;
    }
    if (!batching || batching.capacity <= this.limit) return undefined;
    return `Batches can never all fill: maxConcurrentQueries is ${this.limit}, and they need ${batching.capacity}.`;
  }

  /** Whether it has no place, and would have one if the other replica were gone. */
  isWaitingFor(other: Replica): boolean {
    const own = this.actor.spec.place;
    const others = other.actor.spec.place;
    return Boolean(
      this.actor.waitReason?.isStuck() && own && own.cluster === others?.cluster && fits(own.needs, others.needs),
    );
  }

  /** Tells it its limit, if that has changed. */
  applyLimit(): void {
    if (!this.isServing || this.#limit === this.limit) return;
    this.#limit = this.limit;
    this.#command({ kind: "limit", maxConcurrentQueries: this.#limit }).catch(ignore);
  }

  /** Makes it a replica of a revision with the same code and another `userConfig`. It goes on serving meanwhile. */
  reconfigure(revision: DeploymentInfo): void {
    this.revision = revision;
    this.#enter("UPDATING");
    this.#command({ kind: "reconfigure", userConfig: revision.deploymentConfig.userConfig }).then(
      () => {
        if (this.state !== "UPDATING") return;
        this.#enter("RUNNING");
        this.listener.changed();
      },
      (error: unknown) => hasCode(error, "WORKER_DIED") || this.#fail("start", error),
    );
  }

  /** Takes it out of routing at once, and resolves when it has finished its requests and gone. */
  stop(): Promise<void> {
    this.#enter("STOPPING");
    this.#over.abort();
    return this.actor.stop("leaving", this.listener.settings().gracefulShutdownTimeoutS * 1000);
  }

  #onActorChange(): void {
    const { death, location, report } = this.actor;
    if (report.activity && report.activity !== this.activity) {
      if (report.activity.requests > 0 || !this.activity?.ongoing) this.#progressMs = performance.now();
      const hasNewLimits = report.activity.batching?.capacity !== this.activity?.batching?.capacity;
      this.activity = report.activity;
      this.listener.worked(report.activity);
      if (hasNewLimits) this.listener.changed();
    }
    if (death) this.#fail(this.state === "RUNNING" ? "crash" : "start", death.error, death.reason, death.signal);
    else if (location && this.state === "STARTING") {
      this.#enter("RUNNING");
      this.runningSinceMs = performance.now();
      this.#watchHealth().catch(ignore);
      this.listener.changed();
    } else if (this.actor.waitReason) setImmediate(() => this.listener.changed());
  }

  async #watchHealth(): Promise<void> {
    const { signal } = this.#over;
    for (let failures = 0; ;) {
      await this.#untilNextCheck(signal);
      const { healthCheckTimeoutS } = this.listener.settings();
      const check = this.#command({ kind: "checkHealth" });
      const error = (await settlesWithin(check, healthCheckTimeoutS * 1000))
        ? await check.catch((thrown: unknown) => thrown)
        : new Error(`a health check had no answer within ${healthCheckTimeoutS} s.`);
      // A process that is paused at a breakpoint answers nothing, and is the last one that the user wants replaced.
      failures = error === undefined || this.actor.worker?.isDebugged ? 0 : failures + 1;
      if (failures >= FAILURES_UNTIL_UNHEALTHY && !hasCode(error, "WORKER_DIED")) return this.#fail("health", error);
      if (this.warning) this.services.changes.notify();
    }
  }

  /** The period is read again each second, so that a shorter one applies without waiting for the longer to end. */
  async #untilNextCheck(signal: AbortSignal): Promise<void> {
    const startedMs = performance.now();
    const jitter = 0.9 + 0.2 * Math.random();
    const leftMs = (): number =>
      startedMs + this.listener.settings().healthCheckPeriodS * 1000 * jitter - performance.now();
    do await sleep(Math.max(0, Math.min(1000, leftMs())), undefined, { signal });
    while (leftMs() > 0);
  }

  async #command(command: ReplicaCommand): Promise<void> {
    await this.actor.worker?.ask("command", this.actor.spec.id, command);
  }

  #fail(kind: ReplicaFault["kind"], error: unknown, reason = messageOf(error), signal?: string | null): void {
    if (this.state === "STOPPING" || this.services.stopping.aborted) return;
    if (!this.actor.death) {
      const { log, subject, row } = this.actor.spec;
      this.services.logs.note(log, `${subject} is being replaced: ${reason}`);
      this.services.events.add("restart", `${subject} is being replaced: ${reason}`, row);
    }
    this.listener.failed(this, {
      kind,
      reason,
      signal,
      location: error instanceof TroupeError ? error.location : undefined,
    });
  }

  #enter(state: ReplicaState): void {
    this.state = state;
    this.#stateSinceMs = performance.now();
  }
}

/** The logs of one deployment's replicas differ only in their suffix. */
export function replicaLog({ app, deployment, suffix }: ReplicaName): string {
  return `replica-${fileNameFor(app, deployment)}-${suffix}`;
}
