import { existsSync, realpathSync } from "node:fs";
import { randomId } from "../../base/ids";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { ActorOptions } from "../../contracts/options/types";
import { formatTarget, type TargetRef } from "../../contracts/target";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import { admit } from "../admit";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { identityOf, specOf, subjectOf } from "./actor-record";
import { checkRecord } from "./check-record";
import { type RegisteredActor, selectorOf } from "./directory";
import type { ActorRegistry } from "./registry";

type CreateRequest = Params<"actors.spawn"> & { readonly isFamily: boolean };

/** How long an actor whose owner has gone gets to finish. */
const ORPHAN_MS = 5000;
/** The encoding of an empty list. */
const NO_ARGUMENTS = "CgA=";

/** Creates the users' actors and families, and gives out their names. */
export class ActorSpawner {
  /** The connection that created each owned actor. */
  readonly #owners = new WeakMap<RegisteredActor, Session>();

  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
  ) {}

  spawn(request: Params<"actors.spawn">, caller: Session): Promise<ActorIdentity> {
    return this.#create({ ...request, isFamily: false }, caller);
  }

  family({ target, options }: Params<"actors.family">, caller: Session): Promise<ActorIdentity> {
    return this.#create({ target, options, args: NO_ARGUMENTS, namespace: DEFAULT_NAMESPACE, isFamily: true }, caller);
  }

  /** Names an actor that has no name, which also makes it detached. */
  giveName({ id, name, namespace }: Params<"actors.name">): Promise<void> {
    const { registry, services } = this;
    const giveName = async (): Promise<void> => {
      const registered = registry.live({ id });
      const holder = registry.directory.holderOf({ name, namespace });
      if (holder) throw alreadyExists(holder);
      if (registered.record.name !== undefined) {
        const message = `${subjectOf(registered.record)} has a name already, and an actor can have only one.`;
        throw troupeError("INVALID_ARGUMENT", message);
      }
      const naming = { name, namespace, isDetached: true };
      await this.#claimName({ ...registered.record, ...naming });
      registered.disown?.();
      registered.record = { ...registered.record, ...naming };
      // The actor keeps the log that its worker is writing to.
      registered.actor.spec = { ...specOf(registered.record, services.workspace), log: registered.actor.spec.log };
      registry.directory.add(registered);
      services.changes.notify();
    };
    return registry.withLock({ id }, () => registry.withLock({ name, namespace }, giveName));
  }

  /** For a process that lives on after the shared actor or the member which created an actor has ended. */
  release(id: string, caller: Session): void {
    const registered = this.registry.directory.find({ id });
    if (!registered || registered.record.isDetached || this.#owners.get(registered) !== caller) return;
    void registered.actor?.stop("leaving", ORPHAN_MS, "the actor that created it has ended.");
  }

  async #create(request: CreateRequest, caller: Session): Promise<ActorIdentity> {
    const { target, args, isFamily } = request;
    const given = actorOrFamilyOptions.checkReceived(request.options, isFamily ? "family options" : "actor options");
    // The holder of a name is looked for before anything is compiled, so that it is found even while its file is broken.
    const earlyHolder = this.#reusableHolder(request, given, given.durable);
    if (earlyHolder) return identityOf(earlyHolder);

    const { code, description, options } = await admit(this.services, target, actorOrFamilyOptions.schema, given);
    const { name, namespace = request.namespace } = options;
    const isDetached = options.lifetime ? options.lifetime === "detached" : name !== undefined;
    const record = { id: randomId(), name, namespace, isFamily, isDetached, code, args, options, given };
    checkRecord(record, description);
    return this.registry.withLock(selectorOf(record), async () => {
      // The name may come from the class's `static options`, or another caller may have taken it meanwhile.
      const holder = this.#reusableHolder(request, options, given.durable);
      if (holder) return identityOf(holder);
      await this.#claimName(record);
      const registered = this.registry.add(record, { isRestored: false, origin: caller.name });
      if (!isDetached) {
        this.#owners.set(registered, caller);
        const reason = "the process that created it has ended.";
        registered.disown = caller.own(() => void registered.actor?.stop("leaving", ORPHAN_MS, reason));
      }
      return identityOf(record);
    });
  }

  /** Nothing if the name is free. Throws if the name is held by an actor that the request cannot have instead. */
  #reusableHolder(request: CreateRequest, options: ActorOptions, mustBeDurable = false): ActorRecord | undefined {
    const { name, namespace = request.namespace, getIfExists } = options;
    const holder = name === undefined ? undefined : this.registry.directory.holderOf({ name, namespace });
    if (!holder) return undefined;
    if (mustBeDurable && !holder.options.durable && (request.isFamily || getIfExists)) {
      const message = `${subjectOf(holder)} is already running, and is not durable. Kill it to create a durable one.`;
      throw troupeError("ACTOR_ALREADY_EXISTS", message);
    }
    const isReusable = request.isFamily ? this.#isFamilyOf(holder, request.target) : getIfExists && !holder.isFamily;
    if (!isReusable) throw alreadyExists(holder);
    return holder;
  }

  #isFamilyOf({ isFamily, code }: ActorRecord, { file, exportName }: TargetRef): boolean {
    if (!isFamily || code.exportName !== exportName) return false;
    const realFile = existsSync(file) ? realpathSync.native(file) : file;
    return code.file === displayPath(realFile, this.services.workspace.root);
  }

  /** Stores a record in place of the dead holder of its name, once that holder can no longer be writing its state. */
  async #claimName(record: ActorRecord): Promise<void> {
    const { directory } = this.registry;
    const { name, namespace } = record;
    const predecessor = name === undefined ? undefined : directory.find({ name, namespace });
    await predecessor?.actor?.ended();
    if (predecessor) directory.forget(predecessor);
    await this.registry.save(record);
  }
}

export function alreadyExists({ name = "", code, isFamily }: ActorRecord): Error {
  const message = `${isFamily ? "A family" : "An actor"} named "${name}" is already running (${formatTarget(code)}). Kill it first, or choose another name.`;
  return troupeError("ACTOR_ALREADY_EXISTS", message);
}
