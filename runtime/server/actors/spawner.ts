import { existsSync, realpathSync } from "node:fs";
import { randomId } from "../../base/ids";
import { configNameOf } from "../../code/config-file";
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
import { Declarations, isDeclared } from "../declarations";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { keepingPlaceholders } from "../unresolved";
import { identityOf, specOf, subjectOf } from "./actor-record";
import { checkRecord } from "./check-record";
import { selectorOf } from "./directory";
import type { ActorRegistry, LiveActor } from "./registry";
import type { Turn } from "./turns";

type CreateRequest = Params<"actors.spawn"> & { readonly isFamily: boolean };

/** The encoding of an empty list. */
const NO_ARGUMENTS = "CgA=";

/** Creates the users' actors and families, and gives out their names. */
export class ActorSpawner {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
  ) {}

  spawn(request: Params<"actors.spawn">, caller: Session): Promise<ActorIdentity> {
    return this.#create({ ...request, isFamily: false }, caller);
  }

  family(request: Params<"actors.family"> & { target: TargetRef }, caller: Session): Promise<ActorIdentity> {
    return this.#create({ ...request, args: NO_ARGUMENTS, namespace: DEFAULT_NAMESPACE, isFamily: true }, caller);
  }

  /** Names an actor that has no name, which also makes it detached. */
  giveName({ id, name, namespace }: Params<"actors.name">, caller: AbortSignal): Promise<void> {
    const { registry, services } = this;
    const checkRequest = (): LiveActor => {
      const registered = registry.live({ id });
      const holder = registry.directory.holderOf({ name, namespace });
      if (holder) throw alreadyExists(holder);
      if (registered.record.name === undefined) return registered;
      const message = `${subjectOf(registered.record)} has a name already, and an actor can have only one.`;
      throw troupeError("INVALID_ARGUMENT", message);
    };
    const giveName = async (): Promise<void> => {
      checkRequest();
      const predecessor = registry.directory.find({ name, namespace });
      await predecessor?.actor?.ended();
      caller.throwIfAborted();
      const registered = checkRequest();
      await registry.records.change(
        registered,
        { name, namespace, isDetached: true },
        { predecessor: predecessor?.record },
      );
      if (predecessor) registry.directory.forget(predecessor);
      registered.disown?.();
      registered.owner = undefined;
      // The actor keeps the log that its worker is writing to.
      registered.actor.spec = { ...specOf(registered.record, services.workspace), log: registered.actor.spec.log };
      registry.directory.add(registered);
      services.changes.notify();
    };
    // A request that is bound to be refused must not hurry another command out of its turn.
    checkRequest();
    return registry.takeTurn({ id }, caller, () => {
      checkRequest();
      return registry.takeTurn({ name, namespace }, caller, giveName);
    });
  }

  /**
   * Stores the record in place of the last holder of its name, and starts the actor once that holder can no longer be
   * writing its state. A holder that is not dead is killed.
   */
  async start(record: ActorRecord, creator: Session, turn: Turn): Promise<void> {
    const { registry } = this;
    const predecessor = registry.directory.find(selectorOf(record));
    if (predecessor?.record.death) await predecessor.actor?.ended();
    turn.caller.throwIfAborted();
    await registry.records.save(record, predecessor?.record);
    if (predecessor) await registry.displace(predecessor);
    registry.start(record, creator);
  }

  async #create(request: CreateRequest, caller: Session): Promise<ActorIdentity> {
    const { target, isFamily, replaces } = request;
    const { registry, services } = this;
    const { signal } = caller;
    const asked = actorOrFamilyOptions.checkReceived(request.options, isFamily ? "family options" : "actor options");
    const former = replaces === undefined ? undefined : registry.directory.find({ id: replaces })?.record;
    const setup = keepingPlaceholders(actorOrFamilyOptions, former, { args: request.args, given: asked });
    const { given } = setup;
    // The holder of a name is looked for before anything is compiled, so that it is found even while its file is broken.
    const isContested = this.#startingHolder(request, given) !== undefined;
    const earlyHolder = isContested ? undefined : this.#reusableHolder(request, given, given.durable);
    if (earlyHolder) return identityOf(earlyHolder);

    const { code, description, options } = await admit(services, target, actorOrFamilyOptions.schema, given, signal);
    const { name, namespace = request.namespace } = options;
    const isDetached = options.lifetime ? options.lifetime === "detached" : name !== undefined;
    const record = { id: randomId(), name, namespace, isFamily, isDetached, code, options, ...setup };
    checkRecord(record, description);
    const stuckHolder = await this.#stuckHolder(request, record, signal);
    // The name may come from the class's `static options`, or another caller may have taken it meanwhile.
    const reusableHolder = (): ActorRecord | undefined => {
      const isHeldByStuck = stuckHolder && registry.directory.find(selectorOf(record)) === stuckHolder;
      return isHeldByStuck ? undefined : this.#reusableHolder(request, options, given.durable);
    };
    const holder = reusableHolder();
    if (holder) return identityOf(holder);
    return registry.takeTurn(selectorOf(record), signal, async (turn) => {
      const lateHolder = reusableHolder();
      if (lateHolder) return identityOf(lateHolder);
      await this.#passOnDeclaration(replaces, record);
      await this.start(record, caller, turn);
      return identityOf(record);
    });
  }

  /** A declared actor that is registered again under its name stays the file's to watch over and to remove. */
  async #passOnDeclaration(formerId: string | undefined, successor: ActorRecord): Promise<void> {
    const { store } = this.services;
    if (formerId === undefined || !isDeclared(store, formerId)) return;
    const lastHolder = this.registry.directory.find(selectorOf(successor));
    if (lastHolder?.record.id === formerId) await new Declarations(store, "actor").add(successor.id);
  }

  /** The holder of the name, if it is starting and the request could take the name from it should that start be stuck. */
  #startingHolder(request: CreateRequest, options: ActorOptions): LiveActor | undefined {
    const { name, namespace = request.namespace, getIfExists } = options;
    if (name === undefined || !this.registry.directory.holderOf({ name, namespace })) return undefined;
    const holder = this.registry.live({ name, namespace });
    if (holder.actor.state === "ALIVE" || holder.record.isFamily !== request.isFamily) return undefined;
    // A request that is content with the holder takes over only from a first start, and only after an edit of the code.
    if (!request.isFamily && !getIfExists) return holder;
    const isWorthReplacing =
      !holder.actor.hasEverRun && this.services.outdatedCode.isOutdated(holder.record.code.bundle);
    return isWorthReplacing ? holder : undefined;
  }

  /** The holder that has to give way to `record`. If the code differs, this waits to see how a start under way fares. */
  async #stuckHolder(request: CreateRequest, record: ActorRecord, signal: AbortSignal): Promise<LiveActor | undefined> {
    const holder = this.#startingHolder(request, record.options);
    if (!holder) return undefined;
    const { actor } = holder;
    const { code } = holder.record.pendingUpdate ?? holder.record;
    if (code.bundle !== record.code.bundle) {
      await actor.changes.until(() => actor.isStuck || !actor.isStarting, signal);
    }
    return actor.isStuck ? holder : undefined;
  }

  /** Nothing if the name is free. Throws if the name is held by an actor that the request cannot have instead. */
  #reusableHolder(request: CreateRequest, options: ActorOptions, mustBeDurable = false): ActorRecord | undefined {
    const { name, namespace = request.namespace, getIfExists } = options;
    const holder = name === undefined ? undefined : this.registry.directory.holderOf({ name, namespace });
    if (!holder) return undefined;
    const isReusable = request.isFamily ? this.#isFamilyOf(holder, request.target) : getIfExists && !holder.isFamily;
    if (!isReusable) throw alreadyExists(holder);
    if (mustBeDurable) requireDurable(holder, this.services);
    return holder;
  }

  #isFamilyOf({ isFamily, code }: ActorRecord, { file, exportName }: TargetRef): boolean {
    if (!isFamily || code.exportName !== exportName) return false;
    const realFile = existsSync(file) ? realpathSync.native(file) : file;
    return code.file === displayPath(realFile, this.services.workspace.root);
  }
}

/** For a request that asks for `durable`, and would be content with the holder of the name. */
export function requireDurable(holder: ActorRecord, { store, workspace }: Services): void {
  if (holder.options.durable) return;
  const advice = isDeclared(store, holder.id)
    ? `Declare it as durable in ${configNameOf(workspace.root)}, and deploy that.`
    : "Kill it to create a durable one.";
  throw troupeError("ACTOR_ALREADY_EXISTS", `${subjectOf(holder)} is already running, and is not durable. ${advice}`);
}

export function alreadyExists({ name = "", code, isFamily }: ActorRecord): Error {
  const message = `${isFamily ? "A family" : "An actor"} named "${name}" is already running (${formatTarget(code)}). Kill it first, or choose another name.`;
  return troupeError("ACTOR_ALREADY_EXISTS", message);
}
