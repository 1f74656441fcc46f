import { ignore } from "../../base/deferred";
import { isTestActorId } from "../../contracts/actors/test-actor-id";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { ActorOptions, FamilyOptions } from "../../contracts/options/types";
import { targetName } from "../../contracts/target";
import { refOf } from "../../contracts/values/handle-ref";
import { type ActorLike, Actors, type NamespaceOption } from "../actors/actors";
import { type Family, familyRefOf } from "../actors/family";
import type { Client } from "../client";
import { IF_CONNECTED } from "../control/control";
import type { Handle } from "../handle-types";
import { originOf } from "../targets";
import { FamilyUnderTest, withAdvice } from "./family-under-test";
import { type ListedActor, testKit } from "./test-kit";

/** @internal Looks among the test actors first, and leaves all else to the runtime. */
export class ActorsUnderTest extends Actors {
  readonly #client: Client;
  readonly #namespace: string;

  constructor(client: Client, namespace: string) {
    super(client, namespace);
    this.#client = client;
    this.#namespace = namespace;
  }

  override async spawn<T>(target: unknown, options?: ActorOptions): Promise<Handle<T>> {
    const namesakes = this.#named(options?.name, options);
    if (namesakes[0] && options?.getIfExists) return namesakes[0].handle as Handle<T>;
    const owner = testKit()?.currentProcess();
    const handle = await super.spawn<T>(target as string, options).catch((error: unknown) => {
      const advice = "spawn() makes an actor in a worker, also when a test actor calls it.";
      throw owner ? withAdvice(advice, error) : error;
    });
    // A test actor may be left over from an earlier test, so it gives up its name.
    for (const namesake of namesakes) testKit()?.unlist(namesake);
    const { id } = refOf(handle) as { id: string };
    // Only the runtime knows whether the actor is owned. If the connection has ended, so has the actor.
    owner?.atEnd(() => this.#client.control.request("actors.release", { id }, IF_CONNECTED).catch(ignore));
    return handle;
  }

  override family<T>(given: unknown, options: FamilyOptions | null = {}): Family<T> {
    const inWorker = (): Family<T> => super.family<T>(given as string, options as FamilyOptions);
    if (!options) return inWorker();
    const { namespace = this.#namespace } = options;
    if (typeof given !== "function" || !testKit()) {
      const ref = familyRefOf(given, options, namespace, this.#client.workspace.root);
      return new FamilyUnderTest(this.#client, ref, given, inWorker);
    }
    // A class that no worker could run is refused only once a member has to run in one.
    const origin = originOf(given);
    const { name = origin ? targetName(origin) : given.name } = options;
    return new FamilyUnderTest(this.#client, { options: { name, namespace } }, given, inWorker);
  }

  override async get<T>(name: string, where?: NamespaceOption): Promise<Handle<T>> {
    const [found] = this.#named(name, where);
    if (found) return found.handle as Handle<T>;
    return super.get<T>(name, where).catch((error: unknown) => {
      if (!testKit() || !hasCode(error, "ACTOR_NOT_FOUND")) throw error;
      const advice = `A test actor is found by its name, as in testActor(Class, { name: "${name}" }).`;
      throw troupeError("ACTOR_NOT_FOUND", `${(error as Error).message} ${advice}`);
    });
  }

  override async kill(actor: ActorLike, options?: Parameters<Actors["kill"]>[1]): Promise<void> {
    this.#refuseTestActor(actor, options);
    await super.kill(actor, options);
  }

  override async reload(actor: ActorLike, where?: NamespaceOption): Promise<void> {
    this.#refuseTestActor(actor, where);
    await super.reload(actor, where);
  }

  override async restart(actor: ActorLike, where?: NamespaceOption): Promise<void> {
    this.#refuseTestActor(actor, where);
    await super.restart(actor, where);
  }

  override async reset(actor: ActorLike, where?: NamespaceOption): Promise<void> {
    this.#refuseTestActor(actor, where);
    await super.reset(actor, where);
  }

  #named(name: string | undefined, where: NamespaceOption | undefined): ListedActor[] {
    if (name === undefined) return [];
    const namespace = where?.namespace ?? this.#namespace;
    const listed = testKit()?.listed() ?? [];
    return listed.filter((actor) => actor.key === "" && actor.name === name && actor.namespace === namespace);
  }

  /** The runtime would take a test actor for one that has ended, and report that a kill has succeeded. */
  #refuseTestActor(actor: ActorLike, where: NamespaceOption | undefined): void {
    const ref = refOf(typeof actor === "string" ? this.#named(actor, where)[0]?.handle : actor);
    if (ref?.kind !== "actor" || !isTestActorId(ref.id)) return;
    const advice = "Use the restart(), crash() or close() that testActor() has given.";
    throw troupeError("INVALID_ARGUMENT", `${ref.label} is a test actor, which no runtime manages. ${advice}`);
  }
}
