import { setTimeout as sleep } from "node:timers/promises";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import type { ActorState } from "../../contracts/actors/status";
import { runtimeStopped } from "../../contracts/errors/connection";
import { hasCode, troupeError, TroupeError } from "../../contracts/errors/errors";
import type { ActorLocation, CallPolicy } from "../../contracts/routing";
import type { HostReport, HostSpec, StopReason } from "../../contracts/worker";
import type { Grant, WaitReason } from "../cluster/node-pool";
import type { Logs } from "../logs";
import type { ActorSlot } from "../workers/actor-slot";
import type { Surroundings } from "../workers/environment";
import type { Placement, ResourceNeed } from "../workers/placement";
import { explainExit, type WorkerProcess } from "../workers/worker-process";
import { backoffMs, mayRestart, STABLE_MS } from "./restart-policy";

export interface ActorSpec {
  readonly id: string;
  /** How messages begin when they speak of it: `Actor "hits"`. */
  readonly subject: string;
  /** The id of its row in the editor's tree. */
  readonly row: string;
  readonly host: HostSpec;
  readonly policy?: CallPolicy;
  readonly environment: Surroundings;
  readonly shared: boolean;
  readonly log: string;
  readonly maxRestarts: number;
  readonly place?: ResourceNeed | undefined;
  /** Whether it starts again when its node is lost, whatever `maxRestarts` says. */
  readonly outlivesNode?: boolean;
  /** The name of the connection that asked for it. If that is being debugged, so is this. */
  readonly origin?: string | undefined;
}

/** Runs when an actor has a worker, before any of its constructor does. */
export type BeforeStart = (actor: SupervisedActor) => Promise<void>;

export interface Death {
  /** What calls reject with from now on. */
  readonly error: Error;
  /** The cause on its own, to be part of a sentence. */
  readonly reason: string;
  /** True if somebody asked for it. */
  readonly isExpected: boolean;
  readonly signal?: string | null | undefined;
}

type Life =
  | { readonly state: "PENDING" }
  | { readonly state: "ALIVE"; readonly location: ActorLocation }
  | { readonly state: "RESTARTING"; readonly reason: string }
  | { readonly state: "DEAD"; readonly death: Death };

/** Why a run ended by itself. A crash may be followed by a restart; a refusal to start would only repeat itself. */
interface IncarnationEnd {
  readonly reason: string;
  readonly refusal?: unknown;
  readonly signal?: string | null;
  readonly aliveMs?: number;
}

/** How long an actor gets to finish its calls when it is replaced, or has asked to exit. */
const HAND_OVER_MS = 20_000;

/** Keeps one actor running: a user's, a replica or a built-in one. */
export class SupervisedActor {
  readonly changes = new ChangeNotifier();
  life: Life = { state: "PENDING" };
  restarts = 0;
  hasRun = false;
  /** Where its latest run took calls, whether or not that still does. */
  lastLocation: ActorLocation | undefined;
  methods: readonly string[] = [];
  report: HostReport = {};
  /** What it is waiting for, while it has no place. */
  waitReason: WaitReason | undefined;
  /** Why the latest run that crashed did. */
  lastCrash: { readonly incarnation: string | undefined; readonly reason: string } | undefined;

  #slot: ActorSlot | undefined;
  #stopped: Promise<void> | undefined;
  /** Aborts when the loop that supervises it is to end: for good, or to make way for a replacement. */
  #watch = new AbortController();
  #crashReason: string | undefined;

  constructor(
    public spec: ActorSpec,
    private readonly isRestored: boolean,
    private readonly placement: Placement,
    private readonly logs: Logs,
    private readonly beforeStart: BeforeStart,
  ) {
    // Its creator subscribes before anything can happen.
    const { signal } = this.#watch;
    queueMicrotask(() => void this.#supervise(signal));
  }

  get state(): ActorState {
    return this.life.state;
  }

  get pid(): number | null {
    return this.life.state === "DEAD" ? null : (this.#slot?.worker.pid ?? null);
  }

  get worker(): WorkerProcess | undefined {
    return this.#slot?.worker;
  }

  get location(): ActorLocation | undefined {
    return this.life.state === "ALIVE" ? this.life.location : undefined;
  }

  get death(): Death | undefined {
    return this.life.state === "DEAD" ? this.life.death : undefined;
  }

  /** For one on a cluster: where. */
  get node(): string | null {
    return this.life.state === "DEAD" ? null : (this.#slot?.worker.remote?.label ?? null);
  }

  /** Why it is dead or restarting, or what it is waiting for. */
  get message(): string {
    if (this.death) return this.death.reason;
    return [this.life.state === "RESTARTING" && this.life.reason, this.waitReason?.reason].filter(Boolean).join(" ");
  }

  /** Ends it at once, without its clean-up. */
  async kill(reason: string): Promise<void> {
    this.#die({ error: this.#diedError(reason), reason, isExpected: true });
    await this.#slot?.evict();
  }

  /** Ends its current run as a crash would, and waits until it is restarting or dead. */
  async crash(reason: string): Promise<void> {
    const slot = this.#slot;
    if (!slot || this.death) return;
    this.#crashReason = reason;
    await slot.evict();
    await this.changes.until(() => this.#slot !== slot || this.death !== undefined);
  }

  /** Lets it finish its calls and clean up, within the limit. */
  stop(why: StopReason, limitMs: number, reason = "it was stopped."): Promise<void> {
    const wasAlive = this.life.state === "ALIVE";
    this.#die({ error: why === "stopping" ? runtimeStopped() : this.#diedError(reason), reason, isExpected: true });
    return (this.#stopped ??= this.#vacate(wasAlive, why, limitMs));
  }

  /** For an actor that is dead: resolves when its orderly stop is over, if it had one. */
  async stopped(): Promise<void> {
    // Its death is announced just before that stop begins.
    await Promise.resolve();
    await this.#stopped?.catch(ignore);
  }

  /** For an actor that is dead: resolves when nothing of it is running any more. */
  async ended(): Promise<void> {
    await this.#stopped;
    await this.#slot?.evict();
  }

  /**
   * Stops it in good order, runs `between`, and starts it from `spec`. Calls wait meanwhile. If that start fails, this
   * rejects and it goes back to what it was. The old run has to end first, because only one may write the state.
   */
  async replace(spec: ActorSpec, between?: () => Promise<void>): Promise<void> {
    if (this.death) throw this.death.error;
    const previous = this.spec;
    const wasAlive = this.life.state === "ALIVE";
    this.#watch.abort();
    const { signal } = (this.#watch = new AbortController());
    this.#set({ state: "RESTARTING", reason: between ? "it is being reset." : "it is being reloaded." });
    try {
      await this.#vacate(wasAlive, "leaving", HAND_OVER_MS);
      await between?.();
      this.spec = spec;
      await this.#start(signal);
    } catch (error) {
      this.spec = previous;
      await this.#slot?.evict();
      throw error;
    } finally {
      void this.#supervise(signal);
    }
  }

  async #vacate(isGraceful: boolean, why: StopReason, limitMs: number): Promise<void> {
    await (isGraceful ? this.#slot?.stop(why, limitMs) : this.#slot?.evict());
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    const isOver = (): boolean => signal.aborted;
    let streak = 0;
    let failedStarts = 0;
    while (!isOver()) {
      const ending = await this.#run(signal);
      if (isOver()) return;
      const { refusal, aliveMs } = ending;
      const reason = this.#crashReason ?? ending.reason;
      this.#crashReason = undefined;
      this.lastCrash = { incarnation: this.location?.incarnation, reason };
      streak = (aliveMs ?? 0) >= STABLE_MS ? 1 : streak + 1;
      failedStarts = aliveMs === undefined ? failedStarts + 1 : 0;
      this.logs.note(this.spec.log, `${this.spec.subject}: ${logText(reason, refusal)}`);
      await this.#slot?.evict();
      if (isOver()) return;

      const isExcused = this.#slot?.worker.isNodeLost && (this.spec.outlivesNode || !this.hasRun);
      if (refusal !== undefined || !(isExcused || mayRestart(this.spec.maxRestarts, this.restarts, failedStarts))) {
        return this.#die({ error: this.#diedError(reason, refusal), reason, isExpected: false, signal: ending.signal });
      }
      this.restarts++;
      this.#slot = undefined;
      this.#set({ state: "RESTARTING", reason });
      const delayMs = backoffMs(streak);
      if (delayMs > 0) await sleep(delayMs, undefined, { signal }).catch(ignore);
    }
  }

  /** Starts it unless it is running, and waits for the end of that run. */
  async #run(signal: AbortSignal): Promise<IncarnationEnd> {
    try {
      if (!this.location) await this.#start(signal);
    } catch (error) {
      return hasCode(error, "WORKER_DIED")
        ? { reason: messageOf(error) }
        : { reason: messageOf(error), refusal: error };
    }
    const startedMs = performance.now();
    const exit = await this.#slot?.lost;
    return {
      reason: exit ? explainExit(exit) : "",
      signal: exit?.signal ?? null,
      aliveMs: performance.now() - startedMs,
    };
  }

  async #start(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { id, host, policy, environment, shared, log, place } = this.spec;
    const grant = place && (await this.#reserve(place, signal));
    const code = "code" in host ? host.code : undefined;
    const slot = (this.#slot = this.placement.slot({ address: host.address, code, environment, shared, log, grant }));
    slot.onReport = (report) => {
      if (report.exit !== undefined) return void (signal.aborted || this.stop("leaving", HAND_OVER_MS, report.exit));
      this.report = report;
      this.changes.notify();
    };
    this.report = { ...this.report, mailbox: 0 };
    await this.beforeStart(this);
    signal.throwIfAborted();
    const methods = await slot.create(host, { restarts: this.restarts, isRestart: this.hasRun || this.isRestored });
    signal.throwIfAborted();
    this.methods = methods;
    this.hasRun = true;
    this.#set({ state: "ALIVE", location: { id, incarnation: randomId(), socket: slot.worker.socket, policy } });
  }

  async #reserve(place: ResourceNeed, signal: AbortSignal): Promise<Grant> {
    const onWaiting = (waitReason?: WaitReason): void => {
      if (this.waitReason?.reason !== (this.waitReason = waitReason)?.reason) this.changes.notify();
    };
    const want = { subject: this.spec.subject, isPatient: this.hasRun || this.isRestored, signal };
    const grant = await this.placement.reserve(place, want, onWaiting).finally(() => onWaiting());
    if (signal.aborted) grant.claim.release();
    signal.throwIfAborted();
    return grant;
  }

  #die(death: Death): void {
    if (this.death) return;
    this.#watch.abort();
    this.#set({ state: "DEAD", death });
  }

  #diedError(reason: string, refusal?: unknown): Error {
    const message = `${this.spec.subject} is dead: ${reason}`;
    if (!(refusal instanceof TroupeError)) return troupeError("ACTOR_DIED", message, { reason });
    return troupeError("ACTOR_DIED", message, { reason, cause: refusal.cause ?? refusal, location: refusal.location });
  }

  #set(life: Life): void {
    this.life = life;
    if (life.state === "ALIVE") this.lastLocation = life.location;
    this.changes.notify();
  }
}

/** The end of the log is in the log already; the stack of a failed start is not. */
function logText(reason: string, refusal: unknown): string {
  const stack = refusal instanceof Error && refusal.cause instanceof Error ? refusal.cause.stack : undefined;
  return reason.replace(/ The end of its log:\n.*/s, "") + (stack ? `\n${stack}` : "");
}
