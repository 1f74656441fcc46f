import { ChangeNotifier } from "../../base/change-notifier";
import { type Clock, sleep } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import type { SocketKeeper } from "../../contracts/actors/socket-traffic";
import type { ActorState } from "../../contracts/actors/status";
import type { CrashInfo, Impairment } from "../../contracts/condition";
import { type Explanation, runtimeStopped } from "../../contracts/errors/errors";
import { joinExplanations } from "../../contracts/errors/explanation";
import type { ActorLocation } from "../../contracts/routing";
import type { HostReport, StopReason } from "../../contracts/worker";
import type { WaitReason } from "../cluster/node-pool";
import type { Logs } from "../logs";
import type { Overtime } from "../workers/actor-slot";
import type { WorkerProcess } from "../workers/worker-process";
import { ActorFailures } from "./actor-failures";
import { ActorLauncher, type ActorPlacement } from "./actor-launcher";
import type { ActorSpec } from "./actor-spec";
import { type ActorCrash, detailsOf } from "./crash";
import { CurrentRun } from "./current-run";
import { actorDied, type Death } from "./death";
import { HAND_OVER_MS, handOverLimitMs, type HandOverReason, HandOverWarning } from "./hand-over";
import { silenceOf } from "./silence";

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

/** The steps that the caller of `replace` adds to it. If one of the first two throws, the replacement has failed. */
export interface Replacement {
  /** Gives up the new start. */
  readonly signal?: AbortSignal;
  /** Runs when the old run has ended. */
  beforeStart?(): void;
  /** Runs when the new run is up, before any caller learns of it. */
  afterStart?(): Promise<void>;
  /** Asked after a failure, when the new run has ended. On false the actor goes on with the new spec. */
  mayGoBack?(): Promise<boolean>;
}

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
  /** Set from the first socket that the actor is handed. */
  sockets: SocketKeeper | undefined;

  readonly #launcher: ActorLauncher;
  readonly #run: CurrentRun;
  readonly #failures: ActorFailures;
  readonly #handOverWarning: HandOverWarning;
  #lifeCycle: LifeCycle = { state: "PENDING" };
  #orderlyStop: Promise<boolean> | undefined;
  /** Aborts to end the supervising loop: for good, or to make way for another run. */
  #supervision = new AbortController();

  /** `isRestored` says that the actor has had an earlier life, as under an earlier runtime. */
  constructor(
    public spec: ActorSpec,
    private readonly isRestored: boolean,
    private readonly services: ActorServices,
  ) {
    const { clock, logs, placement } = services;
    const changed = (): void => this.changes.notify();
    this.#failures = new ActorFailures(clock, logs, changed);
    this.#handOverWarning = new HandOverWarning(clock, changed);
    this.#launcher = new ActorLauncher(placement, clock, {
      changed,
      beforeStart: () => services.beforeStart(this),
      noted: (text) => logs.note(this.spec.log, text),
      exitRequested: (reason) => void this.stop("leaving", HAND_OVER_MS, reason),
      crashed: (reason) => void this.crash(reason),
      socketKeeper: () => this.sockets,
    });
    this.#run = new CurrentRun(this.#launcher, clock, (text) =>
      logs.note(this.spec.log, `${this.spec.subject} ${text}`),
    );
    // The start is put off, so that the actor's creator can subscribe before anything happens.
    const { signal } = this.#supervision;
    queueMicrotask(() => void this.#supervise(signal));
  }

  get state(): ActorState {
    return this.#lifeCycle.state;
  }

  /** Unlike `hasRun`, this counts an earlier life too. */
  get hasEverRun(): boolean {
    return this.hasRun || this.isRestored;
  }

  get restarts(): number {
    return this.#failures.history.restarts;
  }

  /** `incarnation` is absent for a run that never came up. */
  get lastCrash(): ActorFailures["lastCrash"] {
    return this.#failures.lastCrash;
  }

  get crashInfo(): CrashInfo {
    return this.#failures.history.info;
  }

  /** Why an actor that is not dead cannot do its work now. */
  get impairment(): Impairment | undefined {
    if (this.death) return undefined;
    // A member's start may take any time while somebody steps through it.
    const isExcused = this.report.impairment?.kind === "STUCK" && this.worker?.isDebugged;
    return silenceOf(this) ?? this.#failures.impairment ?? (isExcused ? undefined : this.report.impairment);
  }

  /** Something that needs attention although the actor works; otherwise empty. */
  get warning(): string {
    return [this.#handOverWarning.text, this.report.warning].filter(Boolean).join(" ");
  }

  /** Whether the actor runs with variables from before an edit of its `envFile`. This looks at the disk. */
  get isEnvFileEdited(): boolean {
    return this.state === "ALIVE" && this.#launcher.envFile?.isEdited === true;
  }

  get startingMs(): number {
    return this.#launcher.startingMs;
  }

  /** Whether the user's code is being loaded or constructed now. */
  get isStarting(): boolean {
    return this.#launcher.isStarting;
  }

  /** Whether the start under way has taken so long that the status reports it. It may still only be slow. */
  get isStuck(): boolean {
    return this.#launcher.isStuck;
  }

  /** For deciding when to stop waiting: see `ActorLauncher`. */
  get startOverrunMs(): number {
    return this.#launcher.startOverrunMs;
  }

  get location(): ActorLocation | undefined {
    return this.#lifeCycle.state === "ALIVE" ? this.#lifeCycle.location : undefined;
  }

  get death(): Death | undefined {
    return this.#lifeCycle.state === "DEAD" ? this.#lifeCycle.death : undefined;
  }

  /** Set if `stop` has been called. Resolves when that stop is over, with whether it was cut short. */
  get orderlyStop(): Promise<boolean> | undefined {
    return this.#orderlyStop;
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

  /** Rejects if the actor is dead or dies first, or if its starts keep failing and the next one fails too. */
  untilAlive(signal: AbortSignal): Promise<ActorLocation> {
    const earlierRefusal = this.#failures.refusal;
    return this.changes.until(() => {
      this.#throwIfDead();
      const { refusal } = this.#failures;
      if (refusal && refusal !== earlierRefusal) throw refusal;
      return this.location;
    }, signal);
  }

  /** Ends the actor at once and for good, without its clean-up. */
  async kill(message: string): Promise<void> {
    const reason = { message };
    const killed = this.#run.kill();
    this.#die({ error: actorDied(this.spec.subject, reason), reason, isExpected: true });
    await killed;
  }

  /** Ends the current run as a crash would, and waits until the actor is restarting or dead. */
  async crash(message: string): Promise<void> {
    const { slot } = this.#launcher;
    if (!slot || this.death) return;
    await this.#run.crash({ message });
    await this.changes.until(() => this.#launcher.slot !== slot || this.death !== undefined);
  }

  /** The actor counts as dead at once, but gets `limitMs` to finish its calls and clean up. Says whether that was cut short. */
  stop(why: StopReason, limitMs: number, message = "it was stopped.", overtime?: Overtime): Promise<boolean> {
    const reason = { message };
    const error = why === "stopping" ? runtimeStopped() : actorDied(this.spec.subject, reason);
    // The stop begins first, so that whoever hears of the death can wait for it.
    this.#orderlyStop ??= this.#run.stop(why, limitMs, overtime);
    this.#die({ error, reason, isExpected: true });
    return this.#orderlyStop;
  }

  /** For a dead actor: resolves when none of its code is running any more. */
  async ended(): Promise<void> {
    await this.#orderlyStop;
    await this.#launcher.slot?.evict();
  }

  /**
   * Stops the current run in good order, and starts a run from `spec`. Calls wait meanwhile. If that start fails, this
   * rejects, and the actor goes back to its previous spec.
   */
  async replace(spec: ActorSpec, replacement: Replacement = {}): Promise<void> {
    await this.#betweenRuns("reloaded", async (supervision) => {
      const previous = this.spec;
      const signal = replacement.signal ? AbortSignal.any([supervision, replacement.signal]) : supervision;
      try {
        replacement.beforeStart?.();
        this.spec = spec;
        await this.#start(signal, async () => {
          await replacement.afterStart?.();
          this.#failures.history.startAfresh();
        });
      } catch (error) {
        await this.#run.discard();
        const mayGoBack = (await replacement.mayGoBack?.()) ?? true;
        if (mayGoBack) this.spec = previous;
        throw error;
      }
    });
  }

  /**
   * Stops the current run in good order, and runs `task`. The next run begins when this settles, and is not waited for.
   * Says whether the stop was cut short.
   */
  interrupt(why: "reset" | "restarted", task?: () => Promise<void>): Promise<boolean> {
    return this.#betweenRuns(why, async () => {
      await task?.();
      // The state may have been what made the actor crash.
      if (why === "reset") this.#failures.history.startAfresh();
    });
  }

  /** The owner must not begin one interruption before the last has settled. */
  async #betweenRuns(why: HandOverReason, task: (supervision: AbortSignal) => Promise<void>): Promise<boolean> {
    this.#throwIfDead();
    this.#supervision.abort();
    this.#supervision = new AbortController();
    const { signal } = this.#supervision;
    this.#failures.beginAnew();
    this.#handOverWarning.clear();
    this.#enter({ state: "RESTARTING", reason: { message: `it is being ${why}.` } });
    try {
      const isCutShort = await this.#run.stop("leaving", handOverLimitMs(why));
      this.#throwIfDead();
      this.#handOverWarning.record(why, isCutShort, this.report);
      this.#launcher.slot = undefined;
      await task(signal);
      return isCutShort;
    } finally {
      void this.#supervise(signal);
    }
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    // This is a function so that the compiler does not assume that the answer holds across an `await`.
    const isOver = (): boolean => signal.aborted;
    while (!isOver()) {
      const launchedAtMs = this.services.clock.monotonicMs();
      const crash = await this.#runUntilCrash(signal);
      if (isOver()) return;
      const { spec, hasRun, hasEverRun } = this;
      const incarnation = this.location?.incarnation;
      const isNodeLost = this.worker?.isNodeLost === true;
      const mayRestart = this.#failures.record(crash, {
        spec,
        incarnation,
        launchedAtMs,
        isNodeLost,
        hasRun,
        hasEverRun,
      });
      await this.#run.discard();
      if (isOver()) return;

      const { reason } = crash;
      if (!mayRestart) {
        const error = actorDied(spec.subject, reason, detailsOf(crash));
        return this.#die({ error, reason, isExpected: false, signal: crash.signal });
      }
      this.#enter({ state: "RESTARTING", reason });
      const delayMs = this.#failures.restartDelayMs;
      if (delayMs > 0) await sleep(this.services.clock, delayMs, signal).catch(ignore);
    }
  }

  /** Starts the actor unless `replace` has done so, and waits for the end of that run. */
  async #runUntilCrash(signal: AbortSignal): Promise<ActorCrash> {
    try {
      if (!this.location) await this.#start(signal);
    } catch (error) {
      return this.#run.failedStart(error);
    }
    return this.#run.untilLost();
  }

  async #start(signal: AbortSignal, afterStart?: () => Promise<void>): Promise<void> {
    const { id, policy } = this.spec;
    const start = { restarts: this.restarts, isRestart: this.hasEverRun, hasSockets: this.sockets !== undefined };
    const { socket, methods } = await this.#launcher.launch(this.spec, start, signal);
    signal.throwIfAborted();
    if (afterStart) await afterStart();
    this.#throwIfDead();
    this.#run.noteStarted();
    this.#failures.noteStarted();
    this.methods = methods;
    this.hasRun = true;
    this.lastLocation = { id, incarnation: randomId(), socket, policy };
    this.#enter({ state: "ALIVE", location: this.lastLocation });
  }

  #explanation(): Explanation {
    if (this.death) return this.death.reason;
    const restartReason = this.#lifeCycle.state === "RESTARTING" ? this.#lifeCycle.reason : undefined;
    return joinExplanations([restartReason, this.waitReason?.reason], " ");
  }

  #throwIfDead(): void {
    if (this.death) throw this.death.error;
  }

  #die(death: Death): void {
    if (this.death) return;
    this.#supervision.abort();
    this.#failures.history.startAfresh();
    this.#enter({ state: "DEAD", death });
  }

  #enter(lifeCycle: LifeCycle): void {
    this.#lifeCycle = lifeCycle;
    this.changes.notify();
  }
}
