import { existsSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore, settlesWithin } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { KeyedLock } from "../../base/keyed-lock";
import { messageOf } from "../../base/thrown";
import type { ActorSelector } from "../../contracts/actors/methods";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { ActorInfo } from "../../contracts/actors/status";
import type { Params, Result } from "../../contracts/control";
import { reasonOf, troupeError, TroupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import { fromWireError, toWireError } from "../../contracts/errors/wire-error";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { LogSource } from "../../contracts/runtime";
import { formatTarget } from "../../contracts/target";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import { sameJson } from "../../contracts/values/json";
import { syncFolder } from "../../storage/atomic-file";
import { admit } from "../admit";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { checkRecord, identityOf, infoOf, journalOf, logOf, specOf, subjectOf } from "./actor-record";
import { Directory, type Entry, nameKey } from "./directory";
import type { Death, SupervisedActor } from "./supervised-actor";

const SHUTDOWN_GRACE_MS = 500;
/** How long an actor whose owner has gone gets to finish. */
const ORPHAN_MS = 5000;
/** The encoding of an empty list. */
const NO_ARGUMENTS = "CgA=";

/** Creates, names, reloads and kills the users' actors and families, and keeps the records of the detached ones. */
export class ActorRegistry {
  readonly #directory: Directory;
  /** Checking a name and claiming it is one step, and so is each change to the actor that holds it. */
  readonly #locks = new KeyedLock();

  constructor(private readonly services: Services) {
    this.#directory = new Directory(
      ({ id, isDetached }) => isDetached && void services.store.remove("actors", id).catch(ignore),
    );
    for (const record of services.store.all("actors")) this.#add(record, true);
  }

  spawn(request: Params<"actors.spawn">, owner: Session): Promise<ActorIdentity> {
    return this.#create(request, false, owner);
  }

  family({ target, options }: Params<"actors.family">, caller: Session): Promise<ActorIdentity> {
    return this.#create({ target, options, args: NO_ARGUMENTS, namespace: DEFAULT_NAMESPACE }, true, caller);
  }

  get(selector: Params<"actors.get">): Result<"actors.get"> {
    const { record, actor } = this.#alive(selector);
    return { ...identityOf(record), info: infoOf(record, actor) };
  }

  liveNames(): Result<"actors.list"> {
    return this.#directory
      .all()
      .flatMap(({ record: { name, namespace, death } }) => (name === undefined || death ? [] : { name, namespace }));
  }

  async giveName({ id, name, namespace }: Params<"actors.name">): Promise<void> {
    await this.#locks.run(id, () =>
      this.#locks.run(nameKey({ name, namespace }), async () => {
        const entry = this.#alive({ id });
        const holder = this.#directory.live({ name, namespace });
        if (holder) throw alreadyExists(holder.record);
        if (entry.record.name !== undefined) {
          throw troupeError(
            "INVALID_ARGUMENT",
            `${subjectOf(entry.record)} has a name already, and an actor can have only one.`,
          );
        }
        const naming = { name, namespace, isDetached: true };
        await this.#claim({ ...entry.record, ...naming });
        entry.disown?.();
        entry.record = { ...entry.record, ...naming };
        // It keeps the log that its process is writing to.
        entry.actor.spec = { ...specOf(entry.record, this.services.workspace), log: entry.actor.spec.log };
        this.#directory.add(entry);
        this.services.changes.notify();
      }),
    );
  }

  /** Killing an actor that has crashed only takes it off the list. It does not wait for a reload, which it cuts short. */
  async kill({ actor: selector, noRestart }: Params<"actors.kill">): Promise<void> {
    const entry = this.#directory.find(selector);
    if (!entry && "name" in selector) throw this.#directory.notFound(selector);
    if (!entry) return;
    const reason = "it was killed.";
    if (!noRestart) return entry.actor?.crash(reason);
    if (!entry.record.death?.isExpected) {
      const error = toWireError(troupeError("ACTOR_DIED", `${subjectOf(entry.record)} is dead: ${reason}`, { reason }));
      const death = { error, hasRun: true, ...entry.record.death, isExpected: true };
      const { record } = entry;
      await this.#save({ ...record, death });
      const hasChanged = entry.record !== record;
      this.#directory.bury(entry, death);
      if (hasChanged) await this.#save(entry.record);
      this.services.changes.notify();
    }
    // A shared worker that is busy hears of it later. A successor waits for that; the caller need not.
    if (entry.actor) await settlesWithin(entry.actor.kill(reason), 3000);
  }

  /**
   * Checks an actor that `troupe.json` declares. The returned step creates it, or brings the holder of its name in line
   * if that differs, and gives its id.
   */
  async declare(request: Params<"actors.spawn">, session: Session): Promise<() => Promise<string>> {
    const given = actorOrFamilyOptions.check(request.options, "actor options");
    const { code, description, options } = await admit(
      this.services,
      request.target,
      actorOrFamilyOptions.schema,
      given,
    );
    const where = { name: given.name ?? "", namespace: options.namespace ?? request.namespace };
    const update = { code, args: request.args, options, given };
    checkRecord({ id: "", ...where, isFamily: false, isDetached: true, ...update }, description);
    const family = this.#directory.live(where)?.record;
    if (family?.isFamily) throw alreadyExists(family);
    return async () => {
      const holder = this.#directory.live(where)?.record;
      if (!holder) return (await this.spawn(request, session)).id;
      if (!sameJson({ ...holder, ...update }, holder)) await this.#replace(where, () => Promise.resolve(update));
      return holder.id;
    };
  }

  reload(selector: ActorSelector): Promise<void> {
    return this.#replace(selector, async (record) => {
      const target = { ...record.code, file: resolve(this.services.workspace.root, record.code.file) };
      const { code, description, options } = await admit(
        this.services,
        target,
        actorOrFamilyOptions.schema,
        record.given,
      );
      checkRecord({ ...record, code, options }, description);
      return { code, options };
    });
  }

  #replace(selector: ActorSelector, revise: (record: ActorRecord) => Promise<Partial<ActorRecord>>): Promise<void> {
    return this.#changing(selector, async () => {
      const { workspace } = this.services;
      const entry = this.#alive(selector);
      const update = await revise(entry.record);
      await entry.actor.replace(specOf({ ...entry.record, ...update }, workspace)).catch((cause: unknown) => {
        if (entry.actor.death) throw entry.actor.death.error;
        const details = cause instanceof TroupeError ? { cause: cause.cause, location: cause.location } : { cause };
        throw troupeError(
          "RELOAD_FAILED",
          `${subjectOf(entry.record)} goes on with its old code: ${messageOf(cause)}`,
          details,
        );
      });
      entry.record = { ...entry.record, ...update };
      await this.#save(entry.record);
    });
  }

  reset(selector: ActorSelector): Promise<void> {
    return this.#changing(selector, async () => {
      const entry = this.#directory.find(selector);
      const { name, namespace = "" } = "name" in selector ? selector : (entry?.record ?? {});
      const journals =
        name === undefined
          ? []
          : [true, false].map((isFamily) => journalOf(this.services.workspace, namespace, name, isFamily));
      const discard = async (): Promise<void> => {
        for (const journal of journals.filter((path) => existsSync(path))) {
          await rm(journal);
          syncFolder(dirname(journal));
        }
      };
      if (entry?.actor && !entry.record.death) return entry.actor.replace(entry.actor.spec, discard);
      if (!entry && !journals.some((path) => existsSync(path))) this.#alive(selector);
      await entry?.actor?.ended();
      await discard();
    });
  }

  /** The live actors, and those that died without being asked to. */
  status(): ActorInfo[] {
    return this.#directory
      .all()
      .flatMap(({ record, actor }) => (record.death?.isExpected ? [] : infoOf(record, actor)));
  }

  logsOf(nameOrId: string, namespace = DEFAULT_NAMESPACE): LogSource[] {
    const entry = this.#directory.find({ name: nameOrId, namespace }) ?? this.#directory.find({ id: nameOrId });
    return entry ? [{ label: "", path: this.services.logs.path(entry.actor?.spec.log ?? logOf(entry.record)) }] : [];
  }

  async #create(request: Params<"actors.spawn">, isFamily: boolean, owner: Session): Promise<ActorIdentity> {
    const given = actorOrFamilyOptions.check(request.options, isFamily ? "family options" : "actor options");
    const existing = ({
      name,
      namespace = request.namespace,
      getIfExists,
    }: typeof given): ActorIdentity | undefined => {
      const holder = name === undefined ? undefined : this.#directory.live({ name, namespace })?.record;
      if (!holder) return undefined;
      if (given.durable && !holder.options.durable && (isFamily || getIfExists)) {
        throw troupeError(
          "ACTOR_ALREADY_EXISTS",
          `${subjectOf(holder)} is already running, and is not durable. Kill it to create a durable one.`,
        );
      }
      const isSameClass =
        holder.code.exportName === request.target.exportName &&
        holder.code.file === this.#sourceOf(request.target.file);
      if (isFamily ? holder.isFamily && isSameClass : getIfExists && !holder.isFamily) return identityOf(holder);
      throw alreadyExists(holder);
    };
    // The holder of a name is found without compiling anything, so it is found even while the file is broken.
    const early = existing(given);
    if (early) return early;

    const { code, description, options } = await admit(
      this.services,
      request.target,
      actorOrFamilyOptions.schema,
      given,
    );
    const { name, namespace = request.namespace, lifetime = name === undefined ? "owned" : "detached" } = options;
    const record = {
      id: randomId(),
      name,
      namespace,
      isFamily,
      isDetached: lifetime === "detached",
      code,
      args: request.args,
      options,
      given,
    };
    checkRecord(record, description);
    return this.#locks.run(name === undefined ? record.id : nameKey({ name, namespace }), async () => {
      const found = existing(options);
      if (found) return found;
      await this.#claim(record);
      const entry = this.#add(record, false, owner.name);
      if (!record.isDetached) {
        entry.disown = owner.own(
          () => void entry.actor?.stop("leaving", ORPHAN_MS, "the process that created it has ended."),
        );
      }
      return identityOf(record);
    });
  }

  #sourceOf(file: string): string {
    return displayPath(existsSync(file) ? realpathSync.native(file) : file, this.services.workspace.root);
  }

  /** Stores a record in place of the dead holder of its name, once that one can no longer be writing its state. */
  async #claim(record: ActorRecord): Promise<void> {
    const { name, namespace } = record;
    const predecessor = name === undefined ? undefined : this.#directory.find({ name, namespace });
    await predecessor?.actor?.ended();
    if (predecessor) this.#directory.forget(predecessor);
    await this.#save(record);
  }

  #add(record: ActorRecord, isRestored: boolean, origin?: string): Entry {
    const { supervisor, workspace, stopping, changes } = this.services;
    stopping.throwIfAborted();
    const actor = record.death ? undefined : supervisor.start({ ...specOf(record, workspace), origin }, isRestored);
    const entry: Entry = { record, actor };
    this.#directory.add(entry);
    if (record.death) supervisor.rememberDeath(record.id, fromWireError(record.death.error));
    // One that a restart of the runtime cannot bring back was running before, and its loss is news.
    actor?.changes.subscribe(
      () => actor.death && void this.#onDeath(entry, actor.death, actor.hasRun || isRestored).catch(ignore),
    );
    changes.notify();
    return entry;
  }

  async #onDeath(entry: Entry, { error, isExpected, signal }: Death, hasRun: boolean): Promise<void> {
    const { stopping, changes } = this.services;
    if (entry.record.death || stopping.aborted) return;
    this.#directory.bury(entry, { error: toWireError(error), isExpected, hasRun });
    changes.notify();
    // When the machine shuts down, workers may get the signal just before the runtime does. They must come back.
    if (signal === "SIGTERM" || signal === "SIGHUP") await sleep(SHUTDOWN_GRACE_MS, undefined, { signal: stopping });
    if (this.#directory.find(entry.record) === entry) await this.#save(entry.record);
  }

  #changing(selector: ActorSelector, change: () => Promise<void>): Promise<void> {
    const { name, namespace = "" } = "name" in selector ? selector : (this.#directory.find(selector)?.record ?? {});
    return this.#locks.run(
      name === undefined && "id" in selector ? selector.id : nameKey({ name: name ?? "", namespace }),
      change,
    );
  }

  #alive(selector: ActorSelector): Entry & { actor: SupervisedActor } {
    const entry = this.#directory.find(selector);
    if (!entry) {
      throw "name" in selector ? this.#directory.notFound(selector) : this.services.supervisor.deathOf(selector.id);
    }
    if (!entry.record.death) return entry as Entry & { actor: SupervisedActor };
    const error = fromWireError(entry.record.death.error) as TroupeError;
    const advice = "name" in selector ? "\nThe name is free to be registered again." : "";
    throw troupeError("ACTOR_DIED", error.message + advice, {
      reason: reasonOf(error) + advice,
      location: error.location,
    });
  }

  async #save(record: ActorRecord): Promise<void> {
    if (record.isDetached) await this.services.store.put("actors", record);
  }
}

function alreadyExists({ name = "", code, isFamily }: ActorRecord): Error {
  const message = `${isFamily ? "A family" : "An actor"} named "${name}" is already running (${formatTarget(code)}). Kill it first, or choose another name.`;
  return troupeError("ACTOR_ALREADY_EXISTS", message);
}
