import { sleep } from "../../base/clock";
import { ignore, settlesWithin } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { ActorInfo } from "../../contracts/actors/status";
import type { Params, Result } from "../../contracts/control";
import { troupeError, type TroupeError } from "../../contracts/errors/errors";
import { explain, reasonOf } from "../../contracts/errors/explanation";
import { fromWireError, toWireError } from "../../contracts/errors/wire-error";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { LogSource } from "../../contracts/runtime";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { identityOf, infoOf, logOf, specOf, subjectOf } from "./actor-record";
import { actorDied, type Death } from "./death";
import { ActorDirectory, nameKey, type RegisteredActor } from "./directory";
import type { SupervisedActor } from "./supervised-actor";

/** A live actor always has a `SupervisedActor`. */
type LiveActor = RegisteredActor & { readonly actor: SupervisedActor };

const KILLED = "it was killed.";
/** How long `kill` waits for the actor's code to have ended. */
const KILL_WAIT_MS = 3000;
/** When the machine shuts down, the runtime gets its signal no later than this after a worker does. */
const SHUTDOWN_GRACE_MS = 500;

/**
 * The users' actors and families, living and lately dead. `ActorSpawner` adds to them, and `ActorReplacer` changes them.
 *
 * A name has at most one live holder. The record of a detached actor is stored before the actor starts, and again when
 * it dies, so that the next runtime brings back exactly those that were alive.
 */
export class ActorRegistry {
  readonly directory = new ActorDirectory(({ id, isDetached }) => {
    if (isDetached) this.services.store.remove("actors", id).catch(ignore);
  });
  readonly #locks = new KeyedLock();

  constructor(private readonly services: Services) {
    for (const record of services.store.all("actors")) this.add(record, { isRestored: true });
  }

  /** Throws unless the actor is alive. */
  live(selector: ActorSelector): LiveActor {
    const registered = this.directory.find(selector);
    if (!registered) throw this.unknown(selector);
    if (!registered.record.death) return registered as LiveActor;
    const error = fromWireError(registered.record.death.error) as TroupeError;
    const advice = "name" in selector ? "\nThe name is free to be registered again." : "";
    const details = { reason: explain(reasonOf(error), advice), summary: error.summary, location: error.location };
    throw troupeError("ACTOR_DIED", error.message + advice, details);
  }

  /** The error for an actor that is not in the directory. */
  unknown(selector: ActorSelector): Error {
    return "name" in selector ? this.directory.notFound(selector) : this.services.supervisor.deathOf(selector.id);
  }

  get(selector: Params<"actors.get">): Result<"actors.get"> {
    const { record, actor } = this.live(selector);
    return { ...identityOf(record), info: infoOf(record, actor, this.services) };
  }

  liveNames(): Result<"actors.list"> {
    const records = this.directory.all().map(({ record }) => record);
    return records.flatMap(({ name, namespace, death }) => (name === undefined || death ? [] : { name, namespace }));
  }

  /** The live actors, and those that died without being asked to. */
  status(): ActorInfo[] {
    const listed = this.directory.all().filter(({ record }) => !record.death?.isExpected);
    return listed.map(({ record, actor }) => infoOf(record, actor, this.services));
  }

  logsOf(nameOrId: string, namespace = DEFAULT_NAMESPACE): LogSource[] {
    const registered = this.directory.find({ name: nameOrId, namespace }) ?? this.directory.find({ id: nameOrId });
    if (!registered) return [];
    const log = registered.actor?.spec.log ?? logOf(registered.record);
    return [{ label: "", path: this.services.logs.path(log) }];
  }

  /**
   * Runs the tasks for one name, or one id, in turn. Checking a name and claiming it is then a single step, and so is
   * each change to the actor that holds the name.
   */
  withLock<T>(selector: ActorSelector, task: () => Promise<T>): Promise<T> {
    return this.#locks.run("id" in selector ? selector.id : nameKey(selector), task);
  }

  /** Starts the actor, unless its record says that it is dead. `origin` is the connection that asked for the actor. */
  add(record: ActorRecord, { isRestored, origin }: { isRestored: boolean; origin?: string }): RegisteredActor {
    const { supervisor, workspace, stopping, changes } = this.services;
    stopping.throwIfAborted();
    const actor = record.death ? undefined : supervisor.start({ ...specOf(record, workspace), origin }, isRestored);
    const registered: RegisteredActor = { record, actor };
    this.directory.add(registered);
    if (record.death) supervisor.rememberDeath(record.id, fromWireError(record.death.error));
    actor?.changes.subscribe(() => {
      // A restored actor ran under the last runtime, so its loss is news even if it never came up under this one.
      if (actor.death) this.#onDeath(registered, actor.death, actor.hasRun || isRestored).catch(ignore);
    });
    changes.notify();
    return registered;
  }

  async save(record: ActorRecord): Promise<void> {
    if (record.isDetached) await this.services.store.put("actors", record);
  }

  /**
   * Killing an actor that has already crashed only takes it off the status. A kill takes no lock, so that it cuts a reload
   * short and does not wait for it.
   */
  async kill({ actor: selector, noRestart }: Params<"actors.kill">): Promise<void> {
    const registered = this.directory.find(selector);
    if (!registered && "name" in selector) throw this.unknown(selector);
    if (!registered) return;
    if (!noRestart) return registered.actor?.crash(KILLED);
    if (!registered.record.death?.isExpected) await this.#markKilled(registered);
    // A shared worker that is busy hears of the kill later. The next holder of the name waits for that; the caller need not.
    if (registered.actor) await settlesWithin(registered.actor.kill(KILLED), KILL_WAIT_MS, this.services.clock);
  }

  /** The death is stored first, so that a kill which cannot be stored changes nothing. */
  async #markKilled(registered: RegisteredActor): Promise<void> {
    const { record } = registered;
    const error = toWireError(actorDied(subjectOf(record), { message: KILLED }));
    // An actor that had crashed keeps that cause of death.
    const death = { error, hasRun: true, ...record.death, isExpected: true };
    await this.save({ ...record, death });
    // A reload that ended meanwhile has stored a record without the death.
    const hasRecordChanged = registered.record !== record;
    this.directory.markDead(registered, death);
    if (hasRecordChanged) await this.save(registered.record);
    this.services.changes.notify();
  }

  async #onDeath(registered: RegisteredActor, { error, isExpected, signal }: Death, hasRun: boolean): Promise<void> {
    const { clock, stopping, changes } = this.services;
    if (registered.record.death || stopping.aborted) return;
    this.directory.markDead(registered, { error: toWireError(error), isExpected, hasRun });
    changes.notify();
    // If the signal came from a shutdown of the machine, the actor must come back at the next start. The runtime then
    // begins to stop during this wait, which rejects, and so the death is never stored.
    if (signal === "SIGTERM" || signal === "SIGHUP") await sleep(clock, SHUTDOWN_GRACE_MS, stopping);
    const isStillKnown = this.directory.find({ id: registered.record.id }) === registered;
    if (isStillKnown) await this.save(registered.record);
  }
}
