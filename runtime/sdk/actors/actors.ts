import { refOf } from "../../protocol/handle-ref";
import type { ActorOptions } from "../../protocol/options";
import type { ActorInfo } from "../../protocol/status";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter, Untyped } from "../calls/handle-types";
import type { Client } from "../client";

/** Named actors: instances of a class that each live in a process of their own. */
export class Actors {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * Creates an actor. It resolves once the creation is accepted; calls wait for the constructor.
   *
   * @example
   * const hits = await troupe.actors.spawn(Counter, { name: "hits" });
   * await hits.add(1);
   */
  spawn<C extends AnyClass>(
    target: C,
    ...options: OptionsParameter<ActorOptions & ConstructorArgs<C>>
  ): Promise<Handle<InstanceType<C>>>;
  spawn<T = Untyped>(target: string, options?: ActorOptions & { args?: unknown[] }): Promise<Handle<T>>;
  async spawn(target: unknown, { args, ...options }: ActorOptions & { args?: unknown } = {}): Promise<unknown> {
    const work = this.client.describeWork("create an actor", target, args);
    const identity = await this.client.control.request("actors.spawn", { ...work, options });
    return this.client.handle({ kind: "actor", ...identity });
  }

  /**
   * Looks a live actor up by name.
   *
   * @example
   * const hits = await troupe.actors.get<Counter>("hits");
   */
  async get<T = Untyped>(name: string): Promise<Handle<T>> {
    const { id } = await this.client.control.request("actors.get", { name });
    return this.client.handle({ kind: "actor", id, label: name }) as Handle<T>;
  }

  /** The names of the live actors. */
  list(): Promise<string[]> {
    return this.client.control.request("actors.list", {});
  }

  /** Ends an actor at once, without its `onStop`. Its name is free when this resolves. Killing twice is harmless. */
  async kill(actor: Handle<unknown> | string): Promise<void> {
    await this.client.control.request("actors.kill", typeof actor === "string" ? { name: actor } : { id: idOf(actor) });
  }
}

function idOf(handle: unknown): string {
  const ref = refOf(handle);
  if (ref?.kind !== "actor") throw new TypeError("Expected an actor's handle, as spawn() and get() return.");
  return ref.id;
}

/** Creates a named actor and waits for its constructor, as a person who registers one expects. */
export async function registerActor(
  client: Client,
  target: string,
  options: ActorOptions & { name: string; args?: unknown[] },
): Promise<ActorInfo> {
  const id = idOf(await new Actors(client).spawn(target, options));
  await client.control.request("actors.locate", { id });
  return client.control.request("actors.get", { name: options.name });
}
