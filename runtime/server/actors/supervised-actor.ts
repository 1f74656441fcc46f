import { ChangeNotifier } from "../../base/change-notifier";
import { type Clock, sleep } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import type { ActorState } from "../../contracts/actors/status";
import type { CrashInfo, Impairment } from "../../contracts/condition";
import { type Explanation, hasCode, runtimeStopped, TroupeError } from "../../contracts/errors/errors";
import { explanationOf, joinExplanations, withoutLogTail } from "../../contracts/errors/explanation";
import type { ActorLocation } from "../../contracts/routing";
import type { HostReport, StopReason } from "../../contracts/worker";
import type { WaitReason } from "../cluster/node-pool";
import { CrashHistory } from "../crash-history";
import type { Logs } from "../logs";
import type { WorkerProcess } from "../workers/worker-process";
import { ActorLauncher, type ActorPlacement } from "./actor-launcher";
import type { ActorSpec } from "./actor-spec";
import { actorDied, type Death } from "./death";
import {
  afterCrash,
  afterFailedStart,
  afterGoodStart,
  type FailureHistory,
  mayRestartActor,
  NO_FAILURES,
  restartDelayMs,
} from "./restart-policy";

/** Runs when an actor has a worker, and holds the actor's constructor back until it resolves. */
export type BeforeStart = (actor: SupervisedActor) => Promise<void>;

export interface ActorServices {
  readonly clock: Clock;
  readonly placement: ActorPlacement;
  readonly logs: Pick<Logs, "note">;
  readonly beforeStart: BeforeStart;
}

type LifeCycle =
  | { readonly state: "PENDING" }
  | { readonly state: "ALIVE"; readonly location: ActorLocation }
  | { readonly state: "RESTARTING"; readonly reason: Explanation }
  | { readonly state: "DEAD"; readonly death: Death };

/** How a run ended that nobody had asked to end. */
interface Crash {
  readonly reason: Explanation;
  /** What the start threw, unless the process died. Another start would only throw the same again. */
  readonly startError?: unknown;
  readonly signal?: string | null;
  /** Absent if the actor never came up. */
  readonly aliveMs?: number;
}

/** How long an actor gets to finish its calls when it is replaced, or has asked to exit. */
const HAND_OVER_MS = 20_000;

/**
 * Keeps one actor running: a user's actor or family, a replica, a pool worker or a batcher.
 *
 * An actor lives as a series of runs, also called incarnations. Each run has left its worker before the next begins,
 * because only one may write the actor's state. One loop at a time restarts the actor after a crash, and whatever ends
 * a run on purpose ends that loop first. `DEAD` is final.
 */
export class SupervisedActor {
  readonly changes = new ChangeNotifier();
  hasRun = false;
  /** Where the latest run took calls, whether or not it still does. */
  lastLocation: ActorLocation | undefined;
  methods: readonly string[] = [];
  /** `incarnation` is absent for a run that never came up. */
  lastCrash: { readonly incarnation: string | undefined; readonly reason: Explanation } | undefined;

  readonly #launcher: ActorLauncher;
  readonly #crashes: CrashHistory;
  #lifeCycle: LifeCycle = { state: "PENDING" };
  #orderlyStop: Promise<boolean> | undefined;
  /** Aborts to end the supervising loop: for good, or to make way for a replacement. */
  #supervision = new AbortController();
  /** What `crash` was told, which stands in place of the exit of the process. */
  #forcedCrashReason: Explanation | undefined;

  /** `isRestored` says that the actor was created under an earlier runtime. */
  constructor(
    public spec: ActorSpec,
    private readonly isRestored: boolean,
    private readonly services: ActorServices,
  ) {
    this.#crashes = new CrashHistory(services.clock, () => this.changes.notify());
    this.#launcher = new ActorLauncher(services.placement, {
      changed: () => this.changes.notify(),
      beforeStart: () => services.beforeStart(this),
      exitRequested: (reason) => void this.stop("leaving", HAND_OVER_MS, reason),
    });
    // The start is put off, so that the actor's creator can subscribe before anything happens.
    const { signal } = this.#supervision;
    queueMicrotask(() => void this.#supervise(signal));
  }

  get state(): ActorState {
    return this.#lifeCycle.state;
  }

  get restarts(): number {
    return this.#crashes.restarts;
  }

  get crashInfo(): CrashInfo {
    return this.#crashes.info;
  }

  /** Why an actor that is not dead cannot do its work now. */
  get impairment(): Impairment | undefined {
    return this.death ? undefined : (this.#crashes.impairment ?? this.report.impairment);
  }

  get location(): ActorLocation | undefined {
    return this.#lifeCycle.state === "ALIVE" ? this.#lifeCycle.location : undefined;
  }

  get death(): Death | undefined {
    return this.#lifeCycle.state === "DEAD" ? this.#lifeCycle.death : undefined;
  }

  get worker(): WorkerProcess | undefined {
    return this.#launcher.slot?.worker;
  }

  get pid(): number | null {
    return this.death ? null : (this.worker?.pid ?? null);
  }

  /** For an actor on a cluster: `<cluster>/<host>`. */
  get node(): string | null {
    return this.death ? null : (this.worker?.remote?.label ?? null);
  }

  get report(): HostReport {
    return this.#launcher.report;
  }

  get waitReason(): WaitReason | undefined {
    return this.#launcher.waitReason;
  }

  /** Why the actor is dead or restarting, or what it is waiting for; otherwise empty. */
  get message(): string {
    return this.#explanation().message;
  }

  /** See `Explanation`. */
  get summary(): string | undefined {
    return this.#explanation().summary;
  }

  /** Ends the actor at once and for good, without its clean-up. */
  async kill(message: string): Promise<void> {
    const reason = { message };
    this.#die({ error: actorDied(this.spec.subject, reason), reason, isExpected: true });
    await this.#launcher.slot?.evict();
  }

  /** Ends the current run as a crash would, and waits until the actor is restarting or dead. */
  async crash(message: string): Promise<void> {
    const { slot } = this.#launcher;
    if (!slot || this.death) return;
    this.#forcedCrashReason = { message };
    await slot.evict();
    await this.changes.until(() => this.#launcher.slot !== slot || this.death !== undefined);
  }

  /** The actor counts as dead at once, but gets `limitMs` to finish its calls and clean up. Says whether that was cut short. */
  stop(why: StopReason, limitMs: number, message = "it was stopped."): Promise<boolean> {
    const wasAlive = this.state === "ALIVE";
    const reason = { message };
    const error = why === "stopping" ? runtimeStopped() : actorDied(this.spec.subject, reason);
    this.#die({ error, reason, isExpected: true });
    this.#orderlyStop ??= this.#vacate(wasAlive, why, limitMs);
    return this.#orderlyStop;
  }

  /** For a dead actor: resolves when its orderly stop is over, if it had one. */
  async stopped(): Promise<void> {
    // `stop` announces the death just before it begins the orderly stop.
    await Promise.resolve();
    await this.#orderlyStop?.catch(ignore);
  }

  /** For a dead actor: resolves when none of its code is running any more. */
  async ended(): Promise<void> {
    await this.#orderlyStop;
    await this.#launcher.slot?.evict();
  }

  /**
   * Stops the current run in good order, calls `resetState`, and starts a run from `spec`. Calls wait meanwhile. If that
   * start fails, this rejects, and the actor goes back to its previous spec.
   */
  async replace(spec: ActorSpec, resetState?: () => Promise<void>): Promise<void> {
    if (this.death) throw this.death.error;
    const previous = this.spec;
    const wasAlive = this.state === "ALIVE";
    this.#supervision.abort();
    this.#supervision = new AbortController();
    const { signal } = this.#supervision;
    const message = resetState ? "it is being reset." : "it is being reloaded.";
    this.#enter({ state: "RESTARTING", reason: { message } });
    try {
      await this.#vacate(wasAlive, "leaving", HAND_OVER_MS);
      await resetState?.();
      this.spec = spec;
      await this.#start(signal);
    } catch (error) {
      this.spec = previous;
      await this.#launcher.slot?.evict();
      throw error;
    } finally {
      void this.#supervise(signal);
    }
  }

  async #vacate(isGraceful: boolean, why: StopReason, limitMs: number): Promise<boolean> {
    const { slot } = this.#launcher;
    if (slot && isGraceful) return slot.stop(why, limitMs);
    await slot?.evict();
    return false;
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    // This is a function so that the compiler does not assume that the answer holds across an `await`.
    const isOver = (): boolean => signal.aborted;
    let failures = NO_FAILURES;
    while (!isOver()) {
      const launchedAtMs = this.services.clock.monotonicMs();
      const crash = await this.#run(signal);
      if (isOver()) return;
      const reason = this.#noteCrash(crash);
      this.#crashes.record(reason, launchedAtMs);
      failures = withCrash(failures, crash);
      await this.#launcher.slot?.evict();
      if (isOver()) return;

      if (!this.#mayRestart(crash, failures)) {
        const error = diedError(this.spec.subject, reason, crash.startError);
        return this.#die({ error, reason, isExpected: false, signal: crash.signal });
      }
      this.#crashes.restarts++;
      this.#launcher.slot = undefined;
      this.#enter({ state: "RESTARTING", reason });
      const delayMs = restartDelayMs(failures);
      if (delayMs > 0) await sleep(this.services.clock, delayMs, signal).catch(ignore);
    }
  }

  /** Starts the actor unless `replace` has done so, and waits for the end of that run. */
  async #run(signal: AbortSignal): Promise<Crash> {
    try {
      if (!this.location) await this.#start(signal);
    } catch (error) {
      return { reason: explanationOf(error), startError: hasCode(error, "WORKER_DIED") ? undefined : error };
    }
    const { clock } = this.services;
    const startedMs = clock.monotonicMs();
    const exit = await this.#launcher.slot?.lost;
    const aliveMs = clock.monotonicMs() - startedMs;
    return { reason: exit?.reason ?? { message: "" }, signal: exit?.signal ?? null, aliveMs };
  }

  async #start(signal: AbortSignal): Promise<void> {
    const { id, policy } = this.spec;
    const start = { restarts: this.restarts, isRestart: this.hasRun || this.isRestored };
    const { socket, methods } = await this.#launcher.launch(this.spec, start, signal);
    signal.throwIfAborted();
    this.methods = methods;
    this.hasRun = true;
    this.lastLocation = { id, incarnation: randomId(), socket, policy };
    this.#enter({ state: "ALIVE", location: this.lastLocation });
  }

  /** Records the crash in `lastCrash` and in the log, and gives its reason. */
  #noteCrash(crash: Crash): Explanation {
    const reason = this.#forcedCrashReason ?? crash.reason;
    this.#forcedCrashReason = undefined;
    this.lastCrash = { incarnation: this.location?.incarnation, reason };
    this.services.logs.note(this.spec.log, `${this.spec.subject}: ${logText(reason, crash.startError)}`);
    return reason;
  }

  #mayRestart({ startError }: Crash, failures: FailureHistory): boolean {
    if (startError !== undefined) return false;
    // A lost node is not the actor's fault, and an actor that has yet to run has lost nothing with it.
    if (this.worker?.isNodeLost && (this.spec.outlivesNode || !this.hasRun)) return true;
    return mayRestartActor(failures, this.restarts, this.spec.maxRestarts);
  }

  #explanation(): Explanation {
    if (this.death) return this.death.reason;
    const restartReason = this.#lifeCycle.state === "RESTARTING" ? this.#lifeCycle.reason : undefined;
    return joinExplanations([restartReason, this.waitReason?.reason], " ");
  }

  #die(death: Death): void {
    if (this.death) return;
    this.#supervision.abort();
    this.#crashes.startAfresh();
    this.#enter({ state: "DEAD", death });
  }

  #enter(lifeCycle: LifeCycle): void {
    this.#lifeCycle = lifeCycle;
    this.changes.notify();
  }
}

/** A process that dies as it starts has both crashed and failed to start. */
function withCrash(failures: FailureHistory, { aliveMs }: Crash): FailureHistory {
  const afterStart = aliveMs === undefined ? afterFailedStart(failures) : afterGoodStart(failures);
  return afterCrash(afterStart, aliveMs ?? 0);
}

function diedError(subject: string, reason: Explanation, startError: unknown): Error {
  if (!(startError instanceof TroupeError)) return actorDied(subject, reason);
  return actorDied(subject, reason, { cause: startError.cause ?? startError, location: startError.location });
}

/** The log holds its own tail already, but not the stack of what the user's code threw as it started. */
function logText(reason: Explanation, startError: unknown): string {
  const cause = startError instanceof Error ? startError.cause : undefined;
  const stack = cause instanceof Error ? cause.stack : undefined;
  return withoutLogTail(reason) + (stack ? `\n${stack}` : "");
}
