import { ignore, settlesWithin } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { count, formatDuration } from "../../base/words";
import { fits } from "../../contracts/cluster/resources";
import type { Impairment } from "../../contracts/condition";
import type { ReplicaActivity } from "../../contracts/deployments/metrics";
import { deploymentOptions } from "../../contracts/deployments/options";
import type { ReplicaName } from "../../contracts/deployments/replica-name";
import type { ReplicaInfo, ReplicaState } from "../../contracts/deployments/status";
import { type Explanation, hasCode, type SourceLocation, TroupeError } from "../../contracts/errors/errors";
import { explanationOf, withoutLogTail } from "../../contracts/errors/explanation";
import { sameJson } from "../../contracts/values/json";
import type { ClosedConnections, ReplicaCommand, ReplicaLimits, StopReason } from "../../contracts/worker";
import { rowId } from "../../views/row-ids";
import type { ActorSpec } from "../actors/actor-spec";
import type { Death } from "../actors/death";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Services } from "../services";
import type { Revision } from "../store/records";
import { variablesError } from "../unresolved";
import { resourceNeedOf } from "../workers/placement";
import type { WorkerProcess } from "../workers/worker-process";
import { type HealthCheckSubject, untilUnhealthy } from "./health-checks";
import { replicaLog } from "./replica-logs";
import { versionOf } from "./revision";
import type { DeploymentSettings } from "./settings";
import { type StartLimit, StartWatch } from "./start-watch";

/** How long a replica may take to close its connections. It gives their clients a second to answer. */
const CLOSING_MS = 3000;
/** How long `onStop` and a server's close hooks get, once connections have used up the grace period. */
export const CLEAN_UP_MS = 10_000;

/** Why a replica is of no more use. */
export interface ReplicaFault {
  /**
   * `start`: it failed to start, or to take a new `userConfig`. `stuck`: either of those took too long. `crash`: its
   * process ended. `health`: it failed its checks.
   */
  readonly kind: "start" | "stuck" | "crash" | "health";
  readonly reason: Explanation;
  /** For how long the replica had served; 0 if it never did. */
  readonly aliveMs: number;
  readonly location?: SourceLocation | undefined;
  readonly signal?: string | null | undefined;
}

/** The deployment, as a replica sees it. */
export interface ReplicaOwner {
  /** The settings of the deployment's target, which apply to the replicas of every version. */
  settings(): DeploymentSettings;
  startLimit(replica: Replica): StartLimit;
  /** The replica's state, limit, warning or impairment may have changed. */
  changed(): void;
  worked(replica: Replica, activity: ReplicaActivity): void;
  /** The owner must stop the replica. */
  failed(replica: Replica, fault: ReplicaFault): void;
  /** The replica was killed because its stop took too long. */
  cutShort(replica: Replica, sentence: string): void;
}

export interface ReplicaServices extends Pick<Services, "clock" | "stopping"> {
  readonly supervisor: Pick<Services["supervisor"], "start">;
  readonly logs: Pick<Services["logs"], "note">;
  readonly events: Pick<Services["events"], "add">;
}

/** One replica, from its start through its health checks to its stop. Whoever makes a replica must `stop` it. */
export class Replica {
  state: ReplicaState = "STARTING";
  readonly actor: SupervisedActor;
  readonly launchedAtMs: number;
  hasFailed = false;
  /** What the worker last reported. */
  activity: ReplicaActivity | undefined;

  readonly #healthChecks = new AbortController();
  /** Set while the replica is starting or being reconfigured. */
  #startWatch: StartWatch | undefined;
  /** The warning and the impairment as the owner last heard of them. */
  #announcedCondition = "";
  /** What the worker was last told. */
  #appliedLimits: ReplicaLimits;
  #servingSinceMs: number | undefined;
  /** When the replica last finished a request, or had none. */
  #lastProgressMs: number;

  constructor(
    readonly name: ReplicaName,
    public revision: Revision,
    private readonly services: ReplicaServices,
    private readonly owner: ReplicaOwner,
  ) {
    this.launchedAtMs = services.clock.monotonicMs();
    this.#lastProgressMs = this.launchedAtMs;
    this.#appliedLimits = this.#limits();
    this.actor = services.supervisor.start(replicaSpec(name, revision, this.#appliedLimits));
    this.actor.changes.subscribe(() => this.#onActorChange());
    this.#enter("STARTING");
  }

  get isServing(): boolean {
    return this.state === "RUNNING" || this.state === "UPDATING";
  }

  /** For how long the replica has served; 0 if it never has. */
  get servingMs(): number {
    return this.#servingSinceMs === undefined ? 0 : this.services.clock.monotonicMs() - this.#servingSinceMs;
  }

  /** How many requests the replica takes at once. Unless an option sets this, it is high enough for batches to fill. */
  get limit(): number {
    const { maxConcurrentQueries } = this.owner.settings();
    return maxConcurrentQueries ?? Math.max(deploymentOptions.defaults.maxConcurrentQueries, this.#batchCapacity());
  }

  /** Something about the replica that is not a fault, but that a user may want to know. */
  get warning(): Explanation | undefined {
    if (this.state === "STARTING" && this.actor.message) {
      return { message: this.actor.message, summary: this.actor.summary };
    }
    const message = this.#stallWarning() ?? this.#batchWarning();
    return message === undefined ? undefined : { message };
  }

  /** Whether the replica has been starting, or taking a new `userConfig`, for longer than it may. */
  get isOverdue(): boolean {
    return this.#startWatch?.isOverdue ?? false;
  }

  /** Why the replica cannot do its work now. The message follows a colon. */
  get impairment(): Impairment | undefined {
    if (this.#startWatch) return this.#startWatch.impairment;
    const { healthCheckTimeoutS } = this.owner.settings();
    const { impairment, worker } = this.actor;
    // A longer timeout for health checks says that requests may keep the process busy for that long.
    const mayBeBusy = healthCheckTimeoutS > deploymentOptions.defaults.healthCheckTimeoutS;
    const isBusy = mayBeBusy && (worker?.responsiveness.silentMs ?? 0) < healthCheckTimeoutS * 1000;
    if (!impairment || (impairment.kind === "UNRESPONSIVE" && isBusy)) return undefined;
    return { kind: impairment.kind, message: `replica ${this.name.replicaTag} cannot serve: ${impairment.message}` };
  }

  info(): ReplicaInfo {
    const { pid, node } = this.actor;
    return { tag: this.name.replicaTag, state: this.state, pid, node, version: versionOf(this.revision) };
  }

  /** Whether this replica waits for resources, and would get them if the other replica were gone. */
  isWaitingFor(other: Replica): boolean {
    const wanted = this.actor.spec.resourceNeed;
    const held = other.actor.spec.resourceNeed;
    if (!this.actor.waitReason?.isStuck() || !wanted || !held) return false;
    return wanted.cluster === held.cluster && fits(wanted.needs, held.needs);
  }

  /** Tells the worker its limits, if they have changed. */
  applyLimit(): void {
    const limits = this.#limits();
    if (!this.isServing || sameJson(this.#appliedLimits, limits)) return;
    this.#appliedLimits = limits;
    this.#command({ kind: "limit", limits }).catch(ignore);
  }

  /** Moves the replica to a revision with the same code and another `userConfig`. It goes on serving meanwhile. */
  reconfigure(revision: Revision): void {
    this.revision = revision;
    this.#enter("UPDATING");
    this.#command({ kind: "reconfigure", userConfig: revision.deploymentConfig.userConfig }).then(
      () => {
        if (this.state !== "UPDATING") return;
        this.#enter("RUNNING");
        this.owner.changed();
      },
      (error: unknown) => {
        // The death of the process is reported by the actor.
        if (!hasCode(error, "WORKER_DIED")) this.#fail("start", { error, reason: explanationOf(error) });
      },
    );
  }

  /**
   * Takes the replica out of routing at once, and resolves when it has finished its requests and gone. Connections that
   * outlast the grace period are closed, and the replica then gets a little longer for its clean-up.
   *
   * `usedMs` of the grace period have passed already, while a stop of the runtime kept the replica for its callers. The
   * replica gets that time back as time for its clean-up, so that it can finish its last requests and run `onStop`.
   */
  async stop(why: StopReason = "leaving", usedMs = 0): Promise<void> {
    this.#enter("STOPPING");
    this.#healthChecks.abort();
    const limitS = this.owner.settings().gracefulShutdownTimeoutS;
    const lostMs = Math.min(usedMs, limitS * 1000);
    const overtime = async (worker: WorkerProcess): Promise<number> =>
      Math.max(await this.#closeConnections(worker, limitS), Math.min(lostMs, CLEAN_UP_MS));
    const wasCutShort = await this.actor.stop(why, limitS * 1000 - lostMs, undefined, overtime);
    if (!wasCutShort) return;

    this.#reportCutShort(`was killed after gracefulShutdownTimeoutS (${limitS} s), ${this.#whatKillCost()}.`);
  }

  #whatKillCost(): string {
    if (this.actor.report.mayExit) {
      return "since its SIGTERM handler neither ended the process nor closed all that was open. Call process.exit() at its end";
    }
    const ongoing = this.activity?.ongoing ?? 0;
    if (ongoing === 0) return "which cut short its onStop or a request";
    return `which cut off ${count(ongoing, "request")} and skipped onStop`;
  }

  /** Gives the time that the stop gets on top of its grace period. */
  async #closeConnections(worker: WorkerProcess, limitS: number): Promise<number> {
    const { ongoing = 0, connections = 0 } = this.activity ?? {};
    // A report takes a moment to come, so after a short grace period the figures may be out of date.
    if (limitS >= 1 && ongoing + connections === 0) return 0;
    const { id, log, subject } = this.actor.spec;
    const asked = worker.ask("command", id, { kind: "closeConnections" }) as Promise<ClosedConnections>;
    if (!(await settlesWithin(asked, CLOSING_MS, this.services.clock))) return 0;
    const answer = await asked.catch(ignore);
    // The replica has gone before it could answer, so the stop is over and was not cut short.
    if (!answer) return CLEAN_UP_MS;
    const { closed, cutOff } = answer;
    if (closed > 0) {
      this.services.logs.note(
        log,
        `${subject} closed ${count(closed, "connection")}, whose clients may connect again.`,
      );
    }
    if (cutOff > 0) {
      this.#reportCutShort(`cut off ${count(cutOff, "stream")} after gracefulShutdownTimeoutS (${limitS} s).`);
    }
    return closed + cutOff > 0 ? CLEAN_UP_MS : 0;
  }

  /** `what` goes on from the replica's name. */
  #reportCutShort(what: string): void {
    const { log, subject, row } = this.actor.spec;
    const sentence = `${subject} ${what}`;
    this.services.logs.note(log, sentence);
    this.services.events.add("update", sentence, row);
    this.owner.cutShort(this, sentence);
  }

  #limits(): ReplicaLimits {
    const { maxConcurrentQueries, maxConnections } = this.owner.settings();
    return {
      maxConcurrentQueries: this.limit,
      maxConnections: maxConnections ?? deploymentOptions.defaults.maxConnections,
      countsStreamsApart: maxConnections !== undefined || maxConcurrentQueries === undefined,
    };
  }

  #onActorChange(): void {
    const { death, location, report } = this.actor;
    if (report.activity && report.activity !== this.activity) this.#onActivity(report.activity);
    if (death) {
      this.#fail(this.state === "RUNNING" ? "crash" : "start", death);
    } else if (location && this.state === "STARTING") {
      this.#beginServing();
    } else if (this.actor.waitReason) {
      // The owner may stop an old replica to make room. That is put off, because the node pool is in the middle of a step.
      setImmediate(() => this.owner.changed());
    } else {
      this.#announceCondition();
    }
  }

  #announceCondition(): void {
    const condition = (this.warning?.message ?? "") + (this.impairment?.message ?? "");
    if (condition === this.#announcedCondition) return;
    this.#announcedCondition = condition;
    this.owner.changed();
  }

  #onActivity(activity: ReplicaActivity): void {
    const wasIdle = !this.activity?.ongoing;
    if (activity.requests > 0 || wasIdle) this.#lastProgressMs = this.services.clock.monotonicMs();
    const hasNewCapacity = activity.batching?.capacity !== this.activity?.batching?.capacity;
    this.activity = activity;
    this.owner.worked(this, activity);
    if (hasNewCapacity) this.owner.changed();
  }

  #beginServing(): void {
    const { clock } = this.services;
    this.#enter("RUNNING");
    this.#servingSinceMs = clock.monotonicMs();
    const subject: HealthCheckSubject = {
      settings: () => this.owner.settings(),
      checkHealth: () => this.#command({ kind: "checkHealth" }),
      isDebugged: () => this.actor.worker?.isDebugged === true,
      // A warning or an impairment may have come about, or changed its words, by the mere passing of time.
      checked: () => this.#announceCondition(),
    };
    untilUnhealthy(subject, clock, this.#healthChecks.signal)
      .then((error) => this.#fail("health", { error, reason: explanationOf(error) }))
      .catch(ignore);
    this.owner.changed();
  }

  /**
   * A command goes over the runtime's own pipe to the worker, past all requests. So a replica that is full still answers
   * its health checks.
   */
  async #command(command: ReplicaCommand): Promise<void> {
    await this.actor.worker?.ask("command", this.actor.spec.id, command);
  }

  #fail(kind: ReplicaFault["kind"], cause: Pick<Death, "reason" | "signal"> & { readonly error: unknown }): void {
    const { logs, events, stopping } = this.services;
    const { error, reason, signal } = cause;
    if (this.state === "STOPPING" || stopping.aborted) return;
    this.hasFailed = true;
    // The supervisor has already logged and announced a death.
    if (!this.actor.death) {
      const { log, subject, row } = this.actor.spec;
      logs.note(log, `${subject} is being replaced: ${reason.message}`);
      events.add("restart", `${subject} is being replaced: ${withoutLogTail(reason)}`, row);
    }
    const location = error instanceof TroupeError ? error.location : undefined;
    this.owner.failed(this, { kind, reason, aliveMs: this.servingMs, location, signal });
  }

  #stallWarning(): string | undefined {
    const isFull = this.isServing && (this.activity?.ongoing ?? 0) >= this.limit;
    const stalledMs = this.services.clock.monotonicMs() - this.#lastProgressMs;
    if (!isFull || stalledMs <= this.owner.settings().healthCheckTimeoutS * 1000) return undefined;
    return `Replica ${this.name.replicaTag} is alive, but full, and has finished no request for ${formatDuration(stalledMs)}.`;
  }

  #batchWarning(): string | undefined {
    if (this.#batchCapacity() <= this.limit) return undefined;
    return `Batches can never all fill: maxConcurrentQueries is ${this.limit}, and they need ${this.#batchCapacity()}.`;
  }

  /** How many requests it takes to fill all of the replica's batches. */
  #batchCapacity(): number {
    return this.activity?.batching?.capacity ?? 0;
  }

  #enter(state: ReplicaState): void {
    this.state = state;
    this.#startWatch?.stop();
    this.#startWatch = state === "STARTING" || state === "UPDATING" ? this.#watchStart(state) : undefined;
  }

  #watchStart(state: "STARTING" | "UPDATING"): StartWatch {
    return new StartWatch(this.services.clock, {
      tag: this.name.replicaTag,
      state,
      settings: () => this.owner.settings(),
      limit: () => this.owner.startLimit(this),
      isExcused: () => !this.actor.worker || this.actor.worker.isDebugged,
      isInFirstHealthCheck: () => state === "STARTING" && this.activity?.httpTraits !== undefined,
      ticked: () => this.#announceCondition(),
      failed: (kind, message) => this.#fail(kind, { error: undefined, reason: { message } }),
    });
  }
}

function replicaSpec(name: ReplicaName, revision: Revision, limits: ReplicaLimits): ActorSpec {
  const id = randomId();
  const { code, args, actorOptions } = revision.replicaConfig;
  return {
    id,
    subject: `Replica ${name.replicaTag}`,
    shortTitle: `Replica ${name.deployment}#${name.suffix}`,
    row: rowId.replica(name.replicaTag),
    host: {
      role: "replica",
      address: id,
      application: name.app,
      deployment: name.deployment,
      code,
      args,
      userConfig: revision.deploymentConfig.userConfig,
      limits,
    },
    environment: actorOptions,
    startRefusal: variablesError(deploymentOptions, revision),
    resourceNeed: resourceNeedOf(actorOptions),
    shared: false,
    log: replicaLog(name),
    // The deployment decides whether to start another replica, and of which version.
    maxRestarts: 0,
    origin: revision.deployerJobId,
  };
}
