import type { ChangeNotifier } from "../../base/change-notifier";
import type { Clock } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { fromWireError, toWireError, type WireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome } from "../../contracts/routing";
import type { Events } from "../dashboard/events";
import type { Logs } from "../logs";
import type { Placement } from "../workers/placement";
import { type ActorSpec, type BeforeStart, SupervisedActor } from "./supervised-actor";

/** Causes of death are kept for this many actors, for the handles that still point to them. */
const MAX_REMEMBERED_DEATHS = 1000;
/** A caller can see a connection close before the runtime sees the process end. */
const FATE_MS = 5000;

/** Everything that serves calls, by id. Callers ask it where an actor is, and what became of one. */
export class Supervisor {
  readonly #living = new Map<string, SupervisedActor>();
  /** Not as `Error`s, whose stacks would keep each dead actor and its process's buffers in memory. */
  readonly #deaths = new Map<string, WireError>();
  /** The stops of actors that are dead already, but may still be finishing calls or running `onStop`. */
  readonly #leaving = new Set<Promise<void>>();

  constructor(
    private readonly placement: Placement,
    private readonly logs: Logs,
    private readonly changes: ChangeNotifier,
    private readonly events: Events,
    private readonly beforeStart: BeforeStart,
    readonly clock: Clock,
  ) {}

  start(spec: ActorSpec, isRestored = false): SupervisedActor {
    const actor = new SupervisedActor(spec, isRestored, this.placement, this.logs, this.beforeStart);
    this.#living.set(spec.id, actor);
    let told = actor.lastCrash;
    actor.changes.subscribe(() => {
      if (told !== (told = actor.lastCrash)) this.#tellOfCrash(actor);
      if (actor.death && this.#living.get(spec.id) === actor) {
        this.#living.delete(spec.id);
        this.rememberDeath(spec.id, actor.death.error);
        const leaving = actor.stopped().finally(() => this.#leaving.delete(leaving));
        this.#leaving.add(leaving);
      }
      this.changes.notify();
    });
    return actor;
  }

  living(): SupervisedActor[] {
    return [...this.#living.values()];
  }

  find(id: string): SupervisedActor | undefined {
    return this.#living.get(id);
  }

  rememberDeath(id: string, error: Error): void {
    this.#deaths.set(id, toWireError(error));
    for (const oldest of this.#deaths.keys()) {
      if (this.#deaths.size <= MAX_REMEMBERED_DEATHS) break;
      this.#deaths.delete(oldest);
    }
  }

  /** Waits until the actor is alive. Rejects if it is dead, or dies first. */
  locate(id: string, signal: AbortSignal, callerPid?: number): Promise<ActorLocation> {
    const actor = this.#living.get(id);
    if (!actor) return Promise.reject(this.deathOf(id));
    // The members of a family that is being replaced may need each other to finish their calls.
    const { lastLocation, worker, spec } = actor;
    const isOwn = spec.host.role === "family" && worker?.pid === callerPid && worker?.socket === lastLocation?.socket;
    if (isOwn && lastLocation) return Promise.resolve(lastLocation);
    return actor.changes.until(() => {
      if (actor.death) throw actor.death.error;
      return actor.location;
    }, signal);
  }

  async fate(id: string, incarnation: string): Promise<IncarnationOutcome> {
    const actor = this.#living.get(id);
    if (!actor) return { hasEnded: true, error: toWireError(this.deathOf(id)) };
    const isOver = (): boolean => actor.location?.incarnation !== incarnation;
    const hasEnded = await actor.changes.until(isOver, AbortSignal.timeout(FATE_MS)).catch(() => false);

    const { death, lastCrash, spec } = actor;
    let reason = "its process cannot be reached. Restart the runtime if that lasts.";
    if (hasEnded) {
      reason =
        lastCrash?.incarnation === incarnation ? lastCrash.reason : "it was reloaded, or the runtime was restarted.";
    }
    const unavailable = `${spec.subject} could not finish the call, which may or may not have run: ${reason}`;
    return { hasEnded, error: toWireError(death?.error ?? troupeError("ACTOR_UNAVAILABLE", unavailable, { reason })) };
  }

  /** The bundles that something runs, or will restart from. */
  bundlesInUse(): string[] {
    return [...this.#living.values()].flatMap(({ spec: { host } }) => ("code" in host ? host.code.bundle : []));
  }

  async stopAll(limitMs: number): Promise<void> {
    const earlier = settlesWithin(Promise.all(this.#leaving), limitMs);
    await Promise.all([earlier, ...this.living().map((actor) => actor.stop("stopping", limitMs))]);
  }

  #tellOfCrash({ spec: { subject, row, host }, death, restarts, lastCrash }: SupervisedActor): void {
    const isReplaced = host.role === "replica" || host.role === "pool";
    const fate = isReplaced ? "was lost" : death ? "is dead" : `restarts (${count(restarts, "time")} so far)`;
    this.events.add(
      death && !isReplaced ? "failure" : "restart",
      `${subject} ${fate}: ${lastCrash?.reason ?? ""}`,
      row,
    );
  }

  deathOf(id: string): Error {
    const reason = "it ended some time ago, or did not outlast a restart of the runtime.";
    const death = this.#deaths.get(id);
    return death ? fromWireError(death) : troupeError("ACTOR_DIED", `The actor is dead: ${reason}`, { reason });
  }
}
