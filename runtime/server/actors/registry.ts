import { ignore, settlesWithin } from "../../base/deferred";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { ActorInfo } from "../../contracts/actors/status";
import type { Params, Result } from "../../contracts/control";
import { troupeError, type TroupeError } from "../../contracts/errors/errors";
import { explain, reasonOf } from "../../contracts/errors/explanation";
import { fromWireError, toWireError } from "../../contracts/errors/wire-error";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { LogSource } from "../../contracts/runtime";
import type { Session } from "../control/session";
import { isDeclared } from "../declarations";
import type { Services } from "../services";
import type { ActorRecord, ActorUpdate } from "../store/records";
import { crashInfoOf, identityOf, infoOf, logOf, specOf, subjectOf } from "./actor-record";
import { actorDied, type Death } from "./death";
import { ActorDirectory, nameKey, type RegisteredActor, selectorOf } from "./directory";
import { tidyJournals } from "./journals";
import { withUpdateDecided } from "./pending-update";
import { RecordKeeper } from "./record-keeper";
import type { SupervisedActor } from "./supervised-actor";
import { type Turn, Turns } from "./turns";

/** A live actor always has a `SupervisedActor`. */
export type LiveActor = RegisteredActor & { readonly actor: SupervisedActor };

/** How long an actor whose owner has gone gets to finish. */
const ORPHAN_MS = 5000;
const KILLED = "it was killed.";
/** How long `kill` waits for the actor's code to have ended. */
const KILL_WAIT_MS = 3000;

/**
 * The users' actors and families, living and lately dead. The commands that add to them and change them are built on this.
 *
 * A name has at most one live holder. The record of a detached actor is stored before the actor starts, and again when
 * it dies, so that the next runtime brings back exactly those that were alive.
 */
export class ActorRegistry {
  readonly directory = new ActorDirectory({
    mustKeep: (record) => this.#mayStartAgain(record) && isDeclared(this.services.store, record.id),
    forgotten: (record) => {
      if (record.isDetached) this.records.remove(record);
    },
  });
  readonly records: RecordKeeper;
  readonly #turns = new Turns();

  constructor(private readonly services: Services) {
    this.records = new RecordKeeper(services, (registered) => this.directory.has(registered));
    this.tidy();
    const stored: readonly ActorRecord[] = services.store.all("actors");
    for (const record of stored) {
      const registered = { record: withUpdateDecided(record, services.workspace), actor: undefined };
      this.#add(registered, { isRestored: true });
      if (record.pendingUpdate) void this.records.saveEventually(registered);
    }
  }

  /** Throws unless the actor is in the directory, alive or dead. */
  known(selector: ActorSelector): RegisteredActor {
    const registered = this.directory.find(selector);
    if (!registered) throw this.unknown(selector);
    return registered;
  }

  /** Throws unless the actor is alive. */
  live(selector: ActorSelector): LiveActor {
    const registered = this.known(selector);
    if (!registered.record.death) return registered as LiveActor;
    const error = fromWireError(registered.record.death.error) as TroupeError;
    const kind = registered.record.isFamily ? "family" : "actor";
    const advice =
      "name" in selector ? `\nThe name is free to be registered again, or the ${kind} can be restarted.` : "";
    const details = { reason: explain(reasonOf(error), advice), summary: error.summary, location: error.location };
    throw troupeError("ACTOR_DIED", error.message + advice, details);
  }

  /** The error for an actor that is not in the directory. */
  unknown(selector: ActorSelector): Error {
    return "name" in selector ? this.directory.notFound(selector) : this.services.supervisor.deathOf(selector.id);
  }

  get(selector: Params<"actors.get">): Result<"actors.get"> {
    const registered = this.live(selector);
    return { ...identityOf(registered.record), info: infoOf(registered, this.services) };
  }

  liveNames(): Result<"actors.list"> {
    const records = this.directory.all().map(({ record }) => record);
    return records.flatMap(({ name, namespace, death }) => (name === undefined || death ? [] : { name, namespace }));
  }

  /** The live actors, and those that died without being asked to. */
  status(): ActorInfo[] {
    const listed = this.directory.all().filter(({ record }) => !record.death?.isExpected);
    return listed.map((registered) => infoOf(registered, this.services));
  }

  /** The named actors that were asked to end, and belong to no process. */
  ended(): ActorInfo[] {
    const listed = this.directory
      .all()
      .filter(({ record }) => record.death?.isExpected && record.isDetached && record.name !== undefined);
    return listed.map((registered) => infoOf(registered, this.services));
  }

  logsOf(nameOrId: string, namespace = DEFAULT_NAMESPACE): LogSource[] {
    const registered = this.directory.find({ name: nameOrId, namespace }) ?? this.directory.find({ id: nameOrId });
    if (!registered) return [];
    const log = registered.actor?.spec.log ?? logOf(registered.record);
    return [{ label: "", path: this.services.logs.path(log) }];
  }

  /** The bundles that a restart, the end of a reload or the status may need. */
  bundlesInUse(): string[] {
    const kept = this.directory.all().filter(({ record }) => this.#mayStartAgain(record));
    return kept.flatMap(({ record: { code, pendingUpdate }, failedUpdate }) =>
      [code.bundle, pendingUpdate?.code.bundle, failedUpdate?.bundle].filter((bundle) => bundle !== undefined),
    );
  }

  tidy(): void {
    const { supervisor, workspace, clock } = this.services;
    const journals = supervisor.running().flatMap(({ host }) => ("journal" in host ? (host.journal ?? []) : []));
    tidyJournals(workspace, new Set(journals), clock.epochMs());
  }

  /** A request by id takes the same turns, and finds the same journals, as a request by the actor's name. */
  byNameIfNamed(selector: ActorSelector): ActorSelector {
    const registered = this.directory.find(selector);
    return registered ? selectorOf(registered.record) : selector;
  }

  /**
   * Runs the commands for one name, or one id, in turn. Checking a name and claiming it is then a single step, and so is
   * each change to the actor that holds the name.
   */
  takeTurn<T>(selector: ActorSelector, caller: AbortSignal, command: (turn: Turn) => Promise<T>): Promise<T> {
    const named = this.byNameIfNamed(selector);
    if ("name" in named) return this.#turns.take(nameKey(named), caller, command);
    return this.#turns.take(named.id, caller, (turn) => {
      const hasBeenNamed = "name" in this.byNameIfNamed(selector);
      return hasBeenNamed ? this.takeTurn(selector, caller, command) : command(turn);
    });
  }

  /** Starts a new actor, whose record has been saved. */
  start(record: ActorRecord, creator: Session): void {
    const owner = record.isDetached ? undefined : creator;
    // A record that has been stored is a creation that has succeeded: the next runtime starts the actor.
    if (this.services.stopping.aborted && !owner) return;
    this.#add({ record, actor: undefined, owner }, { isRestored: false, origin: creator.name });
  }

  /** Starts a dead actor again under its id, so that its handles work again. None of its code may still be running. */
  async revive(registered: RegisteredActor, update: ActorUpdate | undefined): Promise<SupervisedActor> {
    // New code has to prove itself as in a first start.
    const isRestored = update === undefined;
    const earlierCrashes = crashInfoOf(registered);
    const onStored = (): void => {
      this.#add(registered, { isRestored });
      registered.earlierCrashes = earlierCrashes;
      registered.failedUpdate = undefined;
    };
    await this.records.change(registered, { ...update, death: undefined }, { onStored });
    return this.live({ id: registered.record.id }).actor;
  }

  /**
   * Killing an actor that has already crashed only takes it off the status. A kill takes no lock, so that it cuts a reload
   * short and does not wait for it. `reason` continues the sentence "The actor is dead:".
   */
  async kill({ actor: selector, noRestart }: Params<"actors.kill">, reason = KILLED): Promise<void> {
    const registered = this.directory.find(selector);
    if (!registered && "name" in selector) throw this.unknown(selector);
    if (!registered) return;
    if (!noRestart) return registered.actor?.crash(reason);
    if (!registered.record.death?.isExpected) await this.#markKilled(registered, reason);
    // A shared worker that is busy hears of the kill later. The next holder of the name waits for that; the caller need not.
    if (registered.actor) await settlesWithin(registered.actor.kill(reason), KILL_WAIT_MS, this.services.clock);
  }

  /** For a process that lives on after the shared actor or the member which created an actor has ended. */
  release(id: string, caller: Session): void {
    const registered = this.directory.find({ id });
    if (registered?.owner !== caller) return;
    void registered.actor?.stop("leaving", ORPHAN_MS, "the actor that created it has ended.");
  }

  /** Kills an actor whose stored record has already been removed, and waits until none of its code runs. */
  async displace(registered: RegisteredActor): Promise<void> {
    this.directory.forget(registered);
    await registered.actor?.kill("it had not finished starting when a new registration took its name.");
  }

  /** Starts the actor, unless its record says that it is dead. `origin` is the connection that asked for the actor. */
  #add(registered: RegisteredActor, { isRestored, origin }: { isRestored: boolean; origin?: string }): void {
    const { supervisor, workspace, stopping, changes } = this.services;
    const { record, owner } = registered;
    stopping.throwIfAborted();
    this.directory.add(registered);
    if (record.death) return supervisor.rememberDeath(record.id, fromWireError(record.death.error));

    const actor = supervisor.start({ ...specOf(record, workspace), origin }, isRestored);
    registered.actor = actor;
    registered.disown = owner?.own(
      () => void actor.stop("leaving", ORPHAN_MS, "the process that created it has ended."),
    );
    const unsubscribe = actor.changes.subscribe(() => {
      if (!actor.death) return;
      unsubscribe();
      // A restored actor ran under the last runtime, so its loss is news even if it never came up under this one.
      this.#onDeath(registered, actor.death, actor.hasRun || isRestored).catch(ignore);
    });
    changes.notify();
  }

  /** Whether the actor may yet run the code that it has. A declared family comes back with its next call, even after a kill. */
  #mayStartAgain({ id, isFamily, death }: ActorRecord): boolean {
    return !death?.isExpected || (isFamily && isDeclared(this.services.store, id));
  }

  /** The death is stored first, so that a kill which cannot be stored changes nothing. */
  async #markKilled(registered: RegisteredActor, reason: string): Promise<void> {
    const { record } = registered;
    const error = toWireError(actorDied(subjectOf(record), { message: reason }));
    // An actor that had crashed keeps that cause of death.
    const death = { error, hasRun: true, ...record.death, isExpected: true };
    await this.records.change(registered, { death }, { onStored: () => this.directory.markDead(registered, death) });
    this.services.changes.notify();
  }

  async #onDeath(registered: RegisteredActor, { error, isExpected }: Death, hasRun: boolean): Promise<void> {
    const { stopping, changes } = this.services;
    if (registered.record.death || stopping.aborted) return;
    this.directory.markDead(registered, { error: toWireError(error), isExpected, hasRun });
    changes.notify();
    await this.records.saveEventually(registered);
  }
}
