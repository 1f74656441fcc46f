import { ChangeNotifier } from "../../base/change-notifier";
import { type Clock, sleep, type Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import type { ActorState } from "../../contracts/actors/status";
import type { CrashInfo, Impairment } from "../../contracts/condition";
import { type Explanation, runtimeStopped, troupeError } from "../../contracts/errors/errors";
import { joinExplanations } from "../../contracts/errors/explanation";
import type { ActorLocation } from "../../contracts/routing";
import type { HostReport, StopReason } from "../../contracts/worker";
import type { WaitReason } from "../cluster/node-pool";
import type { Logs } from "../logs";
import type { ActorSlot } from "../workers/actor-slot";
import type { WorkerProcess } from "../workers/worker-process";
import { ActorFailures } from "./actor-failures";
import { ActorLauncher, type ActorPlacement } from "./actor-launcher";
import type { ActorSpec } from "./actor-spec";
import { type Crash, detailsOf, failedStart } from "./crash";
import { actorDied, type Death } from "./death";
import { cutShort, leftUnsaved, stuck, unresponsive } from "./trouble";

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

/** Why a run is ended on purpose, to make way for another. */
type Interruption = "reloaded" | "reset" | "restarted";

/** The steps that the caller of `replace` adds to it. If one of the first two throws, the replacement has failed. */
export interface Replacement {
  /** Gives up the new start. */
  readonly signal?: AbortSignal;
  /** Runs when the old run has ended. */
  beforeStart?(): Promise<void>;
  /** Runs when the new run is up, before any caller learns of it. */
  afterStart?(): Promise<void>;
  /** Asked after a failure, when the new run has ended. On false the actor goes on with the new spec. */
  mayGoBack?(): Promise<boolean>;
}

/** How long an actor gets to finish its calls when it is replaced, or has asked to exit. */
const HAND_OVER_MS = 20_000;
/** A restart is for an actor that is stuck, so it has less patience. */
const RESTART_HAND_OVER_MS = 5000;
/** How long the status says that a hand-over was cut short. The log keeps it. */
const WARNING_MS = 10 * 60_000;
/** A start may take this many times as long as the one before it without being overdue. */
const SLOWER_START_FACTOR = 3;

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

  readonly #launcher: ActorLauncher;
  readonly #failures: ActorFailures;
  #lifeCycle: LifeCycle = { state: "PENDING" };
  /** The slot of the latest run that came up. Only such a run has calls to finish and a clean-up to do. */
  #startedSlot: ActorSlot | undefined;
  #orderlyStop: Promise<boolean> | undefined;
  /** Aborts to end the supervising loop: for good, or to make way for another run. */
  #supervision = new AbortController();
  /** What `crash` was told, which stands in place of the exit of that slot's process. */
  #forcedCrash: { readonly slot: ActorSlot; readonly reason: Explanation } | undefined;
  /** Says that the latest hand-over from one run to the next was cut short. */
  #warning: { readonly text: string; readonly expiry: Timer } | undefined;

  /** `isRestored` says that the actor has had an earlier life, as under an earlier runtime. */
  constructor(
    public spec: ActorSpec,
    private readonly isRestored: boolean,
    private readonly services: ActorServices,
  ) {
    this.#failures = new ActorFailures(services.clock, services.logs, () => this.changes.notify());
    this.#launcher = new ActorLauncher(services.placement, services.clock, {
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
    if (this.location && this.worker?.responsiveness.isUnresponsive) return unresponsive(this.spec, this.pid);
    // A deployment has a rule of its own for a replica that is slow to start.
    if (this.isStuck && this.spec.host.role !== "replica") return stuck(this.spec);
    // A member's start may take any time while somebody steps through it.
    const isExcused = this.report.impairment?.kind === "STUCK" && this.worker?.isDebugged;
    return this.#failures.impairment ?? (isExcused ? undefined : this.report.impairment);
  }

  /** Something that needs attention although the actor works; otherwise empty. */
  get warning(): string {
    return [this.#warning?.text, this.report.warning].filter(Boolean).join(" ");
  }

  get startingMs(): number {
    return this.#launcher.startingMs;
  }

  /** Whether the user's code is being loaded or constructed now. */
  get isStarting(): boolean {
    return this.#launcher.isStarting;
  }

  get isStuck(): boolean {
    return this.#launcher.isStuck;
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

  /** Whether the start under way has taken `limitMs` longer than the start before it gives reason to expect. */
  isStartOverdue(limitMs: number): boolean {
    return this.startingMs >= limitMs + SLOWER_START_FACTOR * this.#launcher.lastStartMs;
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

  /** Rejects with `UNRESPONSIVE` if the actor's process does not answer now, or its start is stuck. */
  async check(): Promise<void> {
    const verdict = this.location && (await this.worker?.responsiveness.check());
    const { impairment } = this;
    // A family that reports a stuck member still answers, and must, so that the member can be inspected and reset.
    const isSilent = impairment?.kind === "UNRESPONSIVE" || (impairment?.kind === "STUCK" && this.isStuck);
    if (!isSilent && verdict !== "paused") return;
    const why = isSilent ? impairment.message : "it is paused in a debugger. Let it continue first.";
    throw troupeError("UNRESPONSIVE", `${this.spec.subject} does not answer: ${why}`);
  }

  /** Ends the actor at once and for good, without its clean-up. */
  async kill(message: string): Promise<void> {
    const reason = { message };
    this.#startedSlot = undefined;
    this.#die({ error: actorDied(this.spec.subject, reason), reason, isExpected: true });
    await this.#launcher.slot?.evict();
  }

  /** Ends the current run as a crash would, and waits until the actor is restarting or dead. */
  async crash(message: string): Promise<void> {
    const { slot } = this.#launcher;
    if (!slot || this.death) return;
    this.#forcedCrash = { slot, reason: { message } };
    await slot.evict();
    await this.changes.until(() => this.#launcher.slot !== slot || this.death !== undefined);
  }

  /** The actor counts as dead at once, but gets `limitMs` to finish its calls and clean up. Says whether that was cut short. */
  stop(why: StopReason, limitMs: number, message = "it was stopped."): Promise<boolean> {
    const reason = { message };
    const error = why === "stopping" ? runtimeStopped() : actorDied(this.spec.subject, reason);
    this.#die({ error, reason, isExpected: true });
    this.#orderlyStop ??= this.#vacate(why, limitMs);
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
   * Stops the current run in good order, and starts a run from `spec`. Calls wait meanwhile. If that start fails, this
   * rejects, and the actor goes back to its previous spec.
   */
  async replace(spec: ActorSpec, replacement: Replacement = {}): Promise<void> {
    await this.#betweenRuns("reloaded", async (supervision) => {
      const previous = this.spec;
      const signal = replacement.signal ? AbortSignal.any([supervision, replacement.signal]) : supervision;
      try {
        await replacement.beforeStart?.();
        this.spec = spec;
        await this.#start(signal, async () => {
          await replacement.afterStart?.();
          this.#failures.history.startAfresh();
        });
      } catch (error) {
        await this.#evict();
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
  async #betweenRuns(why: Interruption, task: (supervision: AbortSignal) => Promise<void>): Promise<boolean> {
    this.#throwIfDead();
    this.#supervision.abort();
    this.#supervision = new AbortController();
    const { signal } = this.#supervision;
    this.#failures.beginAnew();
    this.#setWarning(undefined);
    this.#enter({ state: "RESTARTING", reason: { message: `it is being ${why}.` } });
    try {
      const isRestart = why === "restarted";
      const isCutShort = await this.#vacate("leaving", isRestart ? RESTART_HAND_OVER_MS : HAND_OVER_MS);
      this.#throwIfDead();
      // To end a run that is stuck is what a restart is for, so that leaves nothing to attend to.
      if (isCutShort && !isRestart) this.#setWarning(`When it was ${why}, it ${cutShort(HAND_OVER_MS, this.report)}`);
      const loss = why === "reset" ? "" : leftUnsaved(this.report);
      if (loss && !isCutShort) this.#setWarning(`When it was ${why}, it ${loss}`);
      this.#launcher.slot = undefined;
      await task(signal);
      return isCutShort;
    } finally {
      void this.#supervise(signal);
    }
  }

  /** Ends the latest run, in good order if it came up. Says whether the limit cut that short. */
  async #vacate(why: StopReason, limitMs: number): Promise<boolean> {
    const { slot } = this.#launcher;
    if (!slot || slot !== this.#startedSlot) {
      await slot?.evict();
      return false;
    }
    const note = (text: string): void => this.services.logs.note(this.spec.log, `${this.spec.subject} ${text}`);
    const outcome = await slot.stop(why, limitMs);
    if (outcome === "cutShort") note(cutShort(limitMs, this.report));
    if (outcome === "lost") note("lost its process before its calls and its onStop had finished.");
    return outcome === "cutShort";
  }

  #setWarning(text: string | undefined): void {
    this.#warning?.expiry.cancel();
    const expire = (): void => this.#setWarning(undefined);
    this.#warning = text === undefined ? undefined : { text, expiry: this.services.clock.after(WARNING_MS, expire) };
    this.changes.notify();
  }

  async #evict(): Promise<void> {
    const { slot } = this.#launcher;
    this.#startedSlot = undefined;
    await slot?.evict();
    if (this.#launcher.slot === slot) this.#launcher.slot = undefined;
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    // This is a function so that the compiler does not assume that the answer holds across an `await`.
    const isOver = (): boolean => signal.aborted;
    while (!isOver()) {
      const launchedAtMs = this.services.clock.monotonicMs();
      const crash = await this.#run(signal);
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
      await this.#evict();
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
  async #run(signal: AbortSignal): Promise<Crash> {
    try {
      if (!this.location) await this.#start(signal);
    } catch (error) {
      return this.#withForcedReason(failedStart(error, this.#launcher));
    }
    const { clock } = this.services;
    const startedMs = clock.monotonicMs();
    const exit = await this.#launcher.slot?.lost;
    const aliveMs = clock.monotonicMs() - startedMs;
    return this.#withForcedReason({ reason: exit?.reason ?? { message: "" }, signal: exit?.signal ?? null, aliveMs });
  }

  async #start(signal: AbortSignal, afterStart?: () => Promise<void>): Promise<void> {
    const { id, policy } = this.spec;
    const start = { restarts: this.restarts, isRestart: this.hasEverRun };
    const { socket, methods } = await this.#launcher.launch(this.spec, start, signal);
    signal.throwIfAborted();
    if (afterStart) await afterStart();
    this.#throwIfDead();
    this.#startedSlot = this.#launcher.slot;
    this.#failures.noteStarted();
    this.methods = methods;
    this.hasRun = true;
    this.lastLocation = { id, incarnation: randomId(), socket, policy };
    this.#enter({ state: "ALIVE", location: this.lastLocation });
  }

  #withForcedReason(crash: Crash): Crash {
    const forced = this.#forcedCrash;
    return forced && forced.slot === this.#launcher.slot ? { ...crash, reason: forced.reason } : crash;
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
