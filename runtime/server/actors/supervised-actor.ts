import { setTimeout as sleep } from "node:timers/promises";
import { Changes } from "../../protocol/changes";
import { ignore } from "../../protocol/deferred";
import { hasCode, messageOf, TroupeError, troupeError } from "../../protocol/errors";
import type { EnvironmentOptions } from "../../protocol/options";
import type { ActorLocation } from "../../protocol/routing";
import type { ActorState } from "../../protocol/status";
import type { HostReport, HostSpec, StopReason } from "../../protocol/worker";
import { runtimeStopped } from "../../sdk/control/control";
import { randomId } from "../ids";
import type { Logs } from "../logs";
import type { Placement } from "../workers/placement";
import type { Seat } from "../workers/seat";
import { explainExit } from "../workers/worker-process";
import { backoffMs, mayRestart, STABLE_MS } from "./restart-policy";

export interface ActorSpec {
  readonly id: string;
  /** How messages begin when they speak of it: `Actor "hits"`. */
  readonly subject: string;
  readonly host: HostSpec;
  readonly environment: EnvironmentOptions;
  readonly shared: boolean;
  readonly log: string;
  readonly maxRestarts: number;
}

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
interface Ending {
  readonly reason: string;
  readonly refusal?: unknown;
  readonly signal?: string | null;
  readonly aliveMs?: number;
}

/** Keeps one actor running: a user's, a replica or a built-in one. */
export class SupervisedActor {
  readonly changes = new Changes();
  life: Life = { state: "PENDING" };
  restarts = 0;
  hasRun = false;
  methods: readonly string[] = [];
  report: HostReport = {};
  /** Why the latest run that crashed did. */
  lastCrash: { readonly incarnation: string; readonly reason: string } | undefined;

  #seat: Seat | undefined;
  #ending: Promise<void> | undefined;
  readonly #died = new AbortController();

  constructor(
    readonly spec: ActorSpec,
    private readonly placement: Placement,
    private readonly logs: Logs,
  ) {
    // Its creator subscribes before anything can happen.
    queueMicrotask(() => void this.#supervise());
  }

  get state(): ActorState {
    return this.life.state;
  }

  get pid(): number | null {
    return this.life.state === "DEAD" ? null : (this.#seat?.worker.pid ?? null);
  }

  get location(): ActorLocation | undefined {
    return this.life.state === "ALIVE" ? this.life.location : undefined;
  }

  get death(): Death | undefined {
    return this.life.state === "DEAD" ? this.life.death : undefined;
  }

  /** Why it is dead or restarting. */
  get message(): string {
    return this.life.state === "RESTARTING" ? this.life.reason : (this.death?.reason ?? "");
  }

  /** Ends it at once, without its clean-up. */
  async kill(reason: string): Promise<void> {
    this.#die({ error: this.#diedError(reason), reason, isExpected: true });
    await this.#seat?.evict();
  }

  /** Lets it finish its calls and clean up, within the limit. */
  stop(why: StopReason, limitMs: number): Promise<void> {
    const wasAlive = this.life.state === "ALIVE";
    const reason = "it was stopped.";
    this.#die({ error: why === "stopping" ? runtimeStopped() : this.#diedError(reason), reason, isExpected: true });
    return (this.#ending ??= Promise.resolve(wasAlive ? this.#seat?.stop(why, limitMs) : this.#seat?.evict()));
  }

  async #supervise(): Promise<void> {
    let streak = 0;
    let failedStarts = 0;
    while (!this.#isDead()) {
      const { reason, refusal, signal, aliveMs } = await this.#run();
      if (this.#isDead()) return;
      streak = (aliveMs ?? 0) >= STABLE_MS ? 1 : streak + 1;
      failedStarts = aliveMs === undefined ? failedStarts + 1 : 0;
      this.logs.note(this.spec.log, `${this.spec.subject}: ${logText(reason, refusal)}`);
      await this.#seat?.evict();
      if (this.#isDead()) return;

      if (refusal !== undefined || !mayRestart(this.spec.maxRestarts, this.restarts, failedStarts)) {
        return this.#die({ error: this.#diedError(reason, refusal), reason, isExpected: false, signal });
      }
      this.restarts++;
      this.#seat = undefined;
      this.#set({ state: "RESTARTING", reason });
      const delayMs = backoffMs(streak);
      if (delayMs > 0) await sleep(delayMs, undefined, { signal: this.#died.signal }).catch(ignore);
    }
  }

  async #run(): Promise<Ending> {
    const { id, host, environment, shared, log } = this.spec;
    let seat: Seat;
    try {
      const code = "code" in host ? host.code : undefined;
      seat = this.#seat = this.placement.seat({ address: host.address, code, environment, shared, log });
      seat.onReport = (report) => {
        this.report = report;
        this.changes.notify();
      };
      this.methods = await seat.create(host);
    } catch (error) {
      return hasCode(error, "WORKER_DIED")
        ? { reason: messageOf(error) }
        : { reason: messageOf(error), refusal: error };
    }
    if (this.#isDead()) return { reason: "" };

    const startedMs = performance.now();
    const incarnation = randomId();
    this.hasRun = true;
    this.#set({ state: "ALIVE", location: { id, incarnation, socket: seat.worker.socket } });
    const exit = await seat.lost;
    const reason = explainExit(exit);
    this.lastCrash = { incarnation, reason };
    return { reason, signal: exit.signal, aliveMs: performance.now() - startedMs };
  }

  #isDead(): boolean {
    return this.life.state === "DEAD";
  }

  #die(death: Death): void {
    if (this.#isDead()) return;
    this.#died.abort();
    this.#set({ state: "DEAD", death });
  }

  #diedError(reason: string, refusal?: unknown): Error {
    const message = `${this.spec.subject} is dead: ${reason}`;
    if (!(refusal instanceof TroupeError)) return troupeError("ACTOR_DIED", message);
    return troupeError("ACTOR_DIED", message, { cause: refusal.cause ?? refusal, location: refusal.location });
  }

  #set(life: Life): void {
    this.life = life;
    this.changes.notify();
  }
}

/** The end of the log is in the log already; the stack of a failed start is not. */
function logText(reason: string, refusal: unknown): string {
  const stack = refusal instanceof Error && refusal.cause instanceof Error ? refusal.cause.stack : undefined;
  return reason.replace(/ The end of its log:\n.*/s, "") + (stack ? `\n${stack}` : "");
}
