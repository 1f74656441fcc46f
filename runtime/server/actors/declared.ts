import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { Config } from "../../contracts/config";
import type { Params } from "../../contracts/control";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import { sameJson } from "../../contracts/values/json";
import { admit } from "../admit";
import type { Session } from "../control/session";
import { Declarations, declaredCode } from "../declarations";
import type { ConfigPlan } from "../feature";
import type { Services } from "../services";
import { checkRecord } from "./check-record";
import type { ActorRegistry } from "./registry";
import type { ActorReplacer } from "./replacer";
import { type ActorSpawner, alreadyExists } from "./spawner";

/** Creates a declared actor, or brings the holder of its name in line with the declaration. Gives the actor's id. */
type CreateOrUpdate = () => Promise<string>;

/** The actors that `troupe.json` declares. */
export class DeclaredActors {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
    private readonly spawner: ActorSpawner,
    private readonly replacer: ActorReplacer,
  ) {}

  /** Compiles and checks each declared actor, and changes nothing. */
  async plan({ actors = {} }: Config, session: Session): Promise<ConfigPlan> {
    const steps: CreateOrUpdate[] = [];
    for (const [name, { target, args, ...options }] of Object.entries(actors)) {
      const code = declaredCode(this.services.workspace.root, target, args);
      const request = { ...code, options: { ...options, name }, namespace: DEFAULT_NAMESPACE };
      steps.push(await this.#planActor(name, request, session));
    }
    const declarations = new Declarations(this.services.store, "actor");
    return {
      declared: { actors: Object.keys(actors) },
      async apply() {
        for (const createOrUpdate of steps) await declarations.add(await createOrUpdate());
        return [];
      },
      prune: () => this.#prune(declarations),
    };
  }

  async #planActor(name: string, request: Params<"actors.spawn">, session: Session): Promise<CreateOrUpdate> {
    const { directory } = this.registry;
    const { target, args } = request;
    const given = actorOrFamilyOptions.checkReceived(request.options, "actor options");
    const { code, description, options } = await admit(this.services, target, actorOrFamilyOptions.schema, given);
    const qualifiedName = { name, namespace: options.namespace ?? request.namespace };
    const update = { code, args, options, given };
    checkRecord({ id: "", ...qualifiedName, isFamily: false, isDetached: true, ...update }, description);
    const presentHolder = directory.holderOf(qualifiedName);
    if (presentHolder?.isFamily) throw alreadyExists(presentHolder);

    return async () => {
      const holder = directory.holderOf(qualifiedName);
      if (!holder) return (await this.spawner.spawn(request, session)).id;
      const isUpToDate = sameJson({ ...holder, ...update }, holder);
      if (!isUpToDate) await this.replacer.replace(qualifiedName, () => Promise.resolve(update));
      return holder.id;
    };
  }

  async #prune(declarations: Declarations): Promise<string[]> {
    const notes: string[] = [];
    for (const id of declarations.stale()) {
      const record = this.registry.directory.find({ id })?.record;
      if (record && !record.death?.isExpected) {
        await this.registry.kill({ actor: { id }, noRestart: true });
        notes.push(`Removed actor "${record.name ?? id}".`);
      }
      await declarations.forget(id);
    }
    return notes;
  }
}
