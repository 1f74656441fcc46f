import type { ActorSelector } from "../../contracts/actors/methods";
import type { StorageListOptions } from "../../contracts/actors/storage";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { ActorOptions, FamilyOptions } from "../../contracts/options/types";
import type { Inspection } from "../../contracts/system-methods";
import { type FamilyRef, type HandleRef, refOf } from "../../contracts/values/handle-ref";
import type { Client } from "../client";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter, Untyped } from "../handle-types";
import type { Target } from "../targets";
import { Family, familyRefOf } from "./family";
import { type Addressee, inspectAt, killMember, resetMember } from "./system-calls";

/** A handle, a family, or the name of an actor or a family. */
export type ActorLike = Handle<unknown> | Family<unknown> | string;

export interface NamespaceOption {
  /** Default: the connection's. */
  namespace?: string;
}

/** Actors: instances of a class that live in other processes. */
export class Actors {
  /** @internal */
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
  ) {}

  /**
   * Creates an actor. It resolves once the creation is accepted; calls wait for the constructor.
   *
   * @example
   * const hits = await troupe.actors.spawn(Counter, { name: "hits", durable: true, getIfExists: true });
   * await hits.add(1);
   */
  spawn<C extends AnyClass>(
    target: C | Target<C>,
    ...options: OptionsParameter<ActorOptions & ConstructorArgs<C>>
  ): Promise<Handle<InstanceType<C>>>;
  spawn<T = Untyped>(target: string, options?: ActorOptions & { args?: unknown[] }): Promise<Handle<T>>;
  async spawn(target: unknown, given: ActorOptions & { args?: unknown } = {}): Promise<unknown> {
    const { args, ...options } = notNull(given);
    const work = this.client.describeWork("create an actor", target, args);
    const identity = await this.client.control.request("actors.spawn", { ...work, options, namespace: this.namespace });
    return this.client.handle({ kind: "actor", ...identity });
  }

  /**
   * One actor of a class for each key, all in one process. Nothing is created until a member is called. A family
   * that exists already, such as one that `troupe.json` declares, can be given by its name in place of the class.
   *
   * @example
   * const chats = troupe.actors.family(Chat, { durable: true });
   * await chats.get("room-7").post("hello");
   * const rooms = troupe.actors.family<Room>("rooms");
   */
  family<C extends new (key: string) => object>(
    target: C | Target<C>,
    options?: FamilyOptions,
  ): Family<InstanceType<C>>;
  family<T = Untyped>(targetOrName: string, options?: FamilyOptions): Family<T>;
  family(given: unknown, options: FamilyOptions = {}): Family<unknown> {
    return new Family(this.client, familyRefOf(given, notNull(options), this.namespace, this.client.workspace.root));
  }

  /**
   * Looks a live actor up by name.
   *
   * @example
   * const hits = await troupe.actors.get<Counter>("hits");
   */
  async get<T = Untyped>(name: string, where: NamespaceOption = {}): Promise<Handle<T>> {
    const namespace = this.#namespaceOf(where);
    const { info, ...identity } = await this.client.control.request("actors.get", { name, namespace });
    if (!info?.members) return this.client.handle({ kind: "actor", ...identity }) as Handle<T>;
    throw troupeError(
      "INVALID_ARGUMENT",
      `"${name}" is a family. Reach its members with troupe.actors.family("${name}").get(key).`,
    );
  }

  /** The names of the live actors and families in one namespace, or in all of them. */
  list(options?: NamespaceOption & { allNamespaces?: false }): Promise<string[]>;
  list(options: { allNamespaces: true }): Promise<{ name: string; namespace: string }[]>;
  async list(options: NamespaceOption & { allNamespaces?: boolean } = {}): Promise<unknown[]> {
    const namespace = this.#namespaceOf(options);
    const all = await this.client.control.request("actors.list", {});
    if (options.allNamespaces) return all;
    return all.filter((actor) => actor.namespace === namespace).map(({ name }) => name);
  }

  /** Gives a name to an actor that has none, which also makes it detached. */
  async register(name: string, handle: Handle<unknown>, where: NamespaceOption = {}): Promise<void> {
    if (typeof name !== "string") throw new TypeError("An actor's name must be a string.");
    const ref = refOf(handle);
    if (ref?.kind !== "actor") throw new TypeError("Expected an actor's handle, as spawn() returns.");
    await this.client.control.request("actors.name", { id: ref.id, name, namespace: this.#namespaceOf(where) });
  }

  /**
   * Ends an actor at once, without its `onStop`. Its name is free when this resolves, and a durable actor's state is
   * kept for the next actor of that name. With `noRestart: false` the kill counts as a crash instead. Killing twice is
   * harmless.
   */
  async kill(actor: ActorLike, options: NamespaceOption & { noRestart?: boolean } = {}): Promise<void> {
    const { noRestart = true, ...where } = notNull(options);
    const ref = refOf(actor);
    if (ref?.kind === "member") await killMember(this.client, this.#addressee(ref));
    else await this.client.control.request("actors.kill", { actor: this.#select(actor, where), noRestart });
  }

  /**
   * Moves an actor, or a whole family, to the code as it is now. Its name, its handles and its durable state stay. If
   * the new code cannot start, this rejects and the old code goes on. An actor that has died of a failure starts again.
   */
  async reload(actor: ActorLike, where: NamespaceOption = {}): Promise<void> {
    await this.client.control.request("actors.reload", { actor: this.#select(actor, where) });
  }

  /**
   * Starts an actor or a whole family again, whether it is dead, stuck or well, and waits until it is alive. Its
   * arguments, options, durable state and handles stay, and so does its code: `reload` is what moves to new code. Only a
   * dead actor that was ended on purpose, or that never came up, gets the code as it is now.
   */
  async restart(actor: ActorLike, where: NamespaceOption = {}): Promise<void> {
    await this.client.control.request("actors.restart", { actor: this.#select(actor, where) });
  }

  /**
   * Discards the state, entries and alarms of an actor, a family or one member, alive or not. A live actor is
   * constructed anew.
   */
  async reset(actor: ActorLike, where: NamespaceOption = {}): Promise<void> {
    const ref = refOf(actor);
    if (ref?.kind !== "member") {
      await this.client.control.request("actors.reset", { actor: this.#select(actor, where) });
      return;
    }
    const member = this.#addressee(ref);
    await resetMember(this.client, member, () => member.route).catch((error: unknown) => {
      // A family is created by its first call, so one that does not exist yet has nothing to discard.
      if (!hasCode(error, "ACTOR_NOT_FOUND")) throw error;
    });
  }

  /**
   * The `state`, mailbox and first 20 entries of an actor or a member, read without waiting behind its calls or waking it.
   * The options of `storage.list` choose other entries. Rejects with `UNRESPONSIVE` if its process does not answer, or its
   * start is stuck.
   *
   * @example
   * const { entries, nextPage } = await troupe.actors.inspect(room, { prefix: ["message"], reverse: true });
   * if (nextPage) await troupe.actors.inspect(room, nextPage);
   */
  async inspect(
    actor: Handle<unknown> | string,
    options: NamespaceOption & StorageListOptions = {},
  ): Promise<Inspection> {
    const { namespace = this.namespace, ...entryOptions } = notNull(options);
    const ref = refOf(typeof actor === "string" ? await this.get(actor, { namespace }) : actor);
    if (ref?.kind !== "actor" && ref?.kind !== "member") throw notAnActor();
    return inspectAt(this.client, this.#addressee(ref), entryOptions);
  }

  #addressee(ref: Extract<HandleRef, { kind: "actor" | "member" }>): Addressee {
    const { route, key } = this.client.referentOf(ref);
    return { actor: ref.kind === "actor" ? { id: ref.id } : selectFamily(ref.family), route, key };
  }

  #namespaceOf(where: NamespaceOption): string {
    const { namespace = this.namespace } = notNull(where);
    return namespace;
  }

  #select(actor: unknown, where: NamespaceOption): ActorSelector {
    const namespace = this.#namespaceOf(where);
    if (typeof actor === "string") return { name: actor, namespace };
    const ref = refOf(actor);
    if (ref?.kind === "actor") return { id: ref.id };
    if (ref?.kind === "member") return selectFamily(ref.family);
    if (actor instanceof Family) return selectFamily(actor.ref);
    throw notAnActor();
  }
}

function selectFamily({ options }: FamilyRef): ActorSelector {
  return { name: options.name, namespace: options.namespace };
}

function notNull<Options>(options: Options | null): Options {
  if (options !== null) return options;
  throw troupeError("INVALID_ARGUMENT", "The options must be an object, not null. Leave them out if there are none.");
}

function notAnActor(): Error {
  return new TypeError("Expected an actor's handle or name.");
}
