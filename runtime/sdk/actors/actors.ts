import type { ActorSelector } from "../../contracts/actors/methods";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorOptions, FamilyOptions } from "../../contracts/options/types";
import { type Inspection, SystemMethod } from "../../contracts/system-methods";
import { targetName } from "../../contracts/target";
import { type FamilyRef, type HandleRef, refOf } from "../../contracts/values/handle-ref";
import { invocationOf, invoke } from "../../rpc/invoke";
import type { Client } from "../client";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter, Untyped } from "../handle-types";
import { resolveTarget, type Target } from "../targets";
import { Family } from "./family";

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
  async spawn(target: unknown, { args, ...options }: ActorOptions & { args?: unknown } = {}): Promise<unknown> {
    const work = this.client.describeWork("create an actor", target, args);
    const identity = await this.client.control.request("actors.spawn", { ...work, options, namespace: this.namespace });
    return this.client.handle({ kind: "actor", ...identity });
  }

  /**
   * One actor of a class for each key, all in one process. Nothing is created until a member is called.
   *
   * @example
   * const chats = troupe.actors.family(Chat, { durable: true });
   * await chats.get("room-7").post("hello");
   */
  family<C extends new (key: string) => object>(
    target: C | Target<C>,
    options?: FamilyOptions,
  ): Family<InstanceType<C>>;
  family<T = Untyped>(target: string, options?: FamilyOptions): Family<T>;
  family(given: unknown, options: FamilyOptions = {}): Family<unknown> {
    const target = resolveTarget(given, this.client.workspace.root);
    const { name = targetName(target), namespace = this.namespace } = options;
    return new Family(this.client, { target, options: { ...options, name, namespace } });
  }

  /**
   * Looks a live actor up by name.
   *
   * @example
   * const hits = await troupe.actors.get<Counter>("hits");
   */
  async get<T = Untyped>(name: string, { namespace = this.namespace }: NamespaceOption = {}): Promise<Handle<T>> {
    const { info, ...identity } = await this.client.control.request("actors.get", { name, namespace });
    if (!info?.members) return this.client.handle({ kind: "actor", ...identity }) as Handle<T>;
    throw troupeError(
      "INVALID_ARGUMENT",
      `"${name}" is a family. Reach its members with troupe.actors.family(…).get(key).`,
    );
  }

  /** The names of the live actors and families in one namespace, or in all of them. */
  list(options?: NamespaceOption & { allNamespaces?: false }): Promise<string[]>;
  list(options: { allNamespaces: true }): Promise<{ name: string; namespace: string }[]>;
  async list({
    namespace = this.namespace,
    allNamespaces,
  }: NamespaceOption & { allNamespaces?: boolean } = {}): Promise<unknown[]> {
    const all = await this.client.control.request("actors.list", {});
    if (allNamespaces) return all;
    return all.filter((actor) => actor.namespace === namespace).map(({ name }) => name);
  }

  /** Gives a name to an actor that has none, which also makes it detached. */
  async register(
    name: string,
    handle: Handle<unknown>,
    { namespace = this.namespace }: NamespaceOption = {},
  ): Promise<void> {
    if (typeof name !== "string") throw new TypeError("An actor's name must be a string.");
    const ref = refOf(handle);
    if (ref?.kind !== "actor") throw new TypeError("Expected an actor's handle, as spawn() returns.");
    await this.client.control.request("actors.name", { id: ref.id, name, namespace });
  }

  /**
   * Ends an actor at once, without its `onStop`. Its name is free when this resolves, and a durable actor's state is
   * kept for the next actor of that name. With `noRestart: false` the kill counts as a crash instead. Killing twice is
   * harmless.
   */
  async kill(
    actor: ActorLike,
    { noRestart = true, ...where }: NamespaceOption & { noRestart?: boolean } = {},
  ): Promise<void> {
    const ref = refOf(actor);
    if (ref?.kind === "member") await this.#callSystemMethod(ref, SystemMethod.kill);
    else await this.client.control.request("actors.kill", { actor: this.#select(actor, where), noRestart });
  }

  /**
   * Moves an actor, or a whole family, to the code as it is now. Its name, its handles and its durable state stay. If
   * the new code cannot start, this rejects and the old code goes on.
   */
  async reload(actor: ActorLike, where: NamespaceOption = {}): Promise<void> {
    await this.client.control.request("actors.reload", { actor: this.#select(actor, where) });
  }

  /**
   * Discards the state and alarms of an actor, a family or one member, alive or not. A live actor is constructed anew.
   */
  async reset(actor: ActorLike, where: NamespaceOption = {}): Promise<void> {
    const ref = refOf(actor);
    if (ref?.kind === "member") await this.#callSystemMethod(ref, SystemMethod.reset);
    else await this.client.control.request("actors.reset", { actor: this.#select(actor, where) });
  }

  /** The `state` and mailbox of an actor or a member, read without waiting behind its calls. */
  async inspect(actor: Handle<unknown> | string, where: NamespaceOption = {}): Promise<Inspection> {
    const ref = refOf(typeof actor === "string" ? await this.get(actor, where) : actor);
    if (ref?.kind !== "actor" && ref?.kind !== "member") throw notAnActor();
    return (await this.#callSystemMethod(ref, SystemMethod.inspect)) as Inspection;
  }

  /** Calls a method that the worker answers itself. The handle's limit on pending calls does not apply. */
  #callSystemMethod(ref: HandleRef, method: string): Promise<unknown> {
    const { route, key } = this.client.referentOf(ref);
    return invoke(invocationOf(route, key), method, []);
  }

  #select(actor: unknown, { namespace = this.namespace }: NamespaceOption): ActorSelector {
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

function notAnActor(): Error {
  return new TypeError("Expected an actor's handle or name.");
}
