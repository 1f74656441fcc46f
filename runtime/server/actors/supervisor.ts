import type { ChangeNotifier } from "../../base/change-notifier";
import type { Clock } from "../../base/clock";
import { ignore, settlesWithin } from "../../base/deferred";
import { count } from "../../base/words";
import { isTestActorId } from "../../contracts/actors/test-actor-id";
import { type Explanation, troupeError } from "../../contracts/errors/errors";
import { explain, explainedError, withoutLogTail } from "../../contracts/errors/explanation";
import { fromWireError, toWireError, type WireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, IncarnationOutcome } from "../../contracts/routing";
import type { Events } from "../dashboard/events";
import type { StopDeadline } from "../stop-deadline";
import type { ActorSpec } from "./actor-spec";
import { actorDied } from "./death";
import { type ActorServices, type BeforeStart, SupervisedActor } from "./supervised-actor";
import { cutShort, leftUnsaved } from "./trouble";

/** Causes of death are kept for this many actors, for the handles that still point to them. */
const MAX_REMEMBERED_DEATHS = 1000;
/** How long `fate` waits for a run to end. A caller can see its connection close before the runtime sees the exit. */
const FATE_MS = 5000;

/**
 * Holds every living actor, by id. Everything that serves calls is an actor: users' actors, families, pool workers,
 * replicas and batchers. So they all share this supervisor, one call path and one log path.
 *
 * No call passes through the runtime. A caller asks here where an actor is, and then talks to the actor's worker. If the
 * caller loses that connection with a call under way, it asks here why, and rejects the call with the answer.
 */
export class Supervisor {
  readonly #actorServices: ActorServices;
  readonly #living = new Map<string, SupervisedActor>();
  /** The stack of an `Error` would keep the dead actor and its worker's buffers in memory, so these are plain data. */
  readonly #deaths = new Map<string, WireError>();
  /** The actors that are dead already, but may still be finishing calls or running `onStop`. */
  readonly #stopping = new Map<SupervisedActor, Promise<unknown>>();

  constructor(
    placement: ActorServices["placement"],
    logs: ActorServices["logs"],
    private readonly changes: ChangeNotifier,
    private readonly events: Pick<Events, "add">,
    beforeStart: BeforeStart,
    private readonly clock: Clock,
  ) {
    this.#actorServices = { clock, placement, logs, beforeStart };
  }

  start(spec: ActorSpec, isRestored = false): SupervisedActor {
    const actor = new SupervisedActor(spec, isRestored, this.#actorServices);
    this.#living.set(spec.id, actor);
    let announcedCrash = actor.lastCrash;
    actor.changes.subscribe(() => {
      if (actor.lastCrash && actor.lastCrash !== announcedCrash) {
        announcedCrash = actor.lastCrash;
        this.#announceCrash(actor, actor.lastCrash.reason);
      }
      if (actor.death && this.#living.get(spec.id) === actor) this.#onDeath(actor, actor.death.error);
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

  /** The error for a call to an id that is not among the living. */
  deathOf(id: string): Error {
    const death = this.#deaths.get(id);
    if (death) return fromWireError(death);
    if (isTestActorId(id)) {
      const message =
        "This handle is of a test actor, which lives in the test's process and cannot be reached through a runtime.";
      return troupeError("ACTOR_NOT_FOUND", `${message} Run its caller with testActor too, or spawn the actor.`);
    }
    return actorDied("The actor", { message: "it ended some time ago, or did not outlast a restart of the runtime." });
  }

  /** Waits until the actor is alive. Rejects if it is dead, dies first, or cannot start. */
  locate(id: string, signal: AbortSignal, callerPid?: number): Promise<ActorLocation> {
    const actor = this.#living.get(id);
    if (!actor) return Promise.reject(this.deathOf(id));
    // The members of a family that is being replaced may need each other to finish their calls. So a member is sent to
    // its own run, and does not wait for the next.
    const { lastLocation, worker, spec } = actor;
    const isCallerMember = spec.host.role === "family" && worker?.pid === callerPid;
    if (isCallerMember && lastLocation && lastLocation.socket === worker?.socket) return Promise.resolve(lastLocation);
    return actor.untilAlive(signal);
  }

  /** Says what became of a run that a caller has lost its connection to. */
  async fate(id: string, incarnation: string): Promise<IncarnationOutcome> {
    const actor = this.#living.get(id);
    if (!actor) return { hasEnded: true, error: toWireError(this.deathOf(id)) };
    const timeout = new AbortController();
    const timer = this.clock.after(FATE_MS, () => timeout.abort());
    const isOver = (): boolean => actor.location?.incarnation !== incarnation;
    const hasEnded = await actor.changes.until(isOver, timeout.signal).catch(() => false);
    timer.cancel();
    if (actor.death) return { hasEnded, error: toWireError(actor.death.error) };

    const reason = reasonForInterruption(actor, incarnation, hasEnded);
    const opening = `${actor.spec.subject} could not finish the call, which may or may not have run: `;
    const error = explainedError("ACTOR_UNAVAILABLE", explain(opening, reason), { reason });
    return { hasEnded, error: toWireError(error) };
  }

  /** The specs of the actors whose code may be running, which includes the dead ones that are still stopping. */
  running(): ActorSpec[] {
    return [...this.living(), ...this.#stopping.keys()].map(({ spec }) => spec);
  }

  /** The bundles that some actor runs, or will restart from. */
  bundlesInUse(): string[] {
    return this.living().flatMap(({ spec: { host } }) => ("code" in host ? host.code.bundle : []));
  }

  /** Resolves when the `impairment` of every actor says whether its worker answers now. */
  async checkWorkers(): Promise<void> {
    const watched = this.living().filter(({ state, spec }) => state === "ALIVE" && spec.host.role !== "pool");
    const workers = new Set(watched.flatMap(({ worker }) => (worker && !worker.isDebugged ? worker : [])));
    await Promise.all([...workers].map((worker) => worker.responsiveness.check()));
  }

  async stopAll(deadline: StopDeadline): Promise<void> {
    const { limitMs } = deadline;
    const reportIfCutShort = async (actor: SupervisedActor, isCutShort: Promise<boolean>): Promise<void> => {
      const loss = (await isCutShort) ? cutShort(limitMs, actor.report) : leftUnsaved(actor.report);
      if (loss) deadline.cutShort(`${actor.spec.subject} ${loss}`);
    };
    const isLate = async (stop: Promise<unknown>): Promise<boolean> =>
      !(await settlesWithin(stop, limitMs, this.clock));
    await Promise.all([
      ...[...this.#stopping].map(([actor, stop]) => reportIfCutShort(actor, isLate(stop))),
      ...this.living().map((actor) => reportIfCutShort(actor, actor.stop("stopping", limitMs))),
    ]);
  }

  #onDeath(actor: SupervisedActor, error: Error): void {
    this.#living.delete(actor.spec.id);
    this.rememberDeath(actor.spec.id, error);
    const stop = actor.orderlyStop?.catch(ignore);
    if (!stop) return;
    this.#stopping.set(actor, stop);
    void stop.then(() => this.#stopping.delete(actor));
  }

  #announceCrash({ spec, death, restarts }: SupervisedActor, reason: Explanation): void {
    const announce = (kind: "restart" | "failure", what: string): void =>
      this.events.add(kind, `${spec.subject} ${what}: ${withoutLogTail(reason)}`, spec.row);
    // A deployment or a pool starts another actor in place of the one that it has lost.
    if (spec.host.role === "replica" || spec.host.role === "pool") announce("restart", "was lost");
    else if (death) announce("failure", "is dead");
    else announce("restart", `restarts (${count(restarts, "time")} so far)`);
  }
}

function reasonForInterruption({ lastCrash }: SupervisedActor, incarnation: string, hasEnded: boolean): Explanation {
  if (!hasEnded) return { message: "its process cannot be reached. Restart the runtime if that lasts." };
  if (lastCrash?.incarnation === incarnation) return lastCrash.reason;
  return { message: "it was reloaded, reset or restarted, or the runtime was restarted." };
}
