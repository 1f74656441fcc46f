import { didYouMean } from "../../base/nearest";
import { configNameOf } from "../../code/config-file";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import type { Session } from "../control/session";
import { isDeclared } from "../declarations";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { identityOf } from "./actor-record";
import type { QualifiedName } from "./directory";
import type { ActorRegistry } from "./registry";
import type { ActorRestarter } from "./restarter";
import { type ActorSpawner, requireDurable } from "./spawner";

/**
 * Gives code the family that it asks for.
 *
 * The file alone says what a declared family runs. So the class and the options in a request count only for a name that
 * the file does not declare, and a replica from before a deploy cannot take a declared family back to what that replica knew.
 */
export class FamilyFinder {
  constructor(
    private readonly services: Services,
    private readonly registry: ActorRegistry,
    private readonly spawner: ActorSpawner,
    private readonly restarter: ActorRestarter,
  ) {}

  async find(request: Params<"actors.family">, caller: Session): Promise<ActorIdentity> {
    const { target, replaces } = request;
    const asked = actorOrFamilyOptions.checkReceived(request.options, "family options");
    const name = { name: asked.name ?? "", namespace: asked.namespace ?? DEFAULT_NAMESPACE };
    // Whoever registers a dead family again has chosen its code and options by hand.
    if (target && replaces !== undefined) return this.spawner.family({ ...request, target }, caller);
    if (this.#declared(name)?.death) await this.restarter.reviveDeclared(name, caller.signal);
    if (target && !this.#declared(name)) return this.spawner.family({ ...request, target }, caller);

    const family = this.#existing(name);
    if (asked.durable) requireDurable(family, this.services);
    return identityOf(family);
  }

  #declared(name: QualifiedName): ActorRecord | undefined {
    const record = this.registry.directory.find(name)?.record;
    return record?.isFamily && isDeclared(this.services.store, record.id) ? record : undefined;
  }

  #existing(name: QualifiedName): ActorRecord {
    if (!this.registry.directory.find(name)) throw this.#notFound(name);
    const { record } = this.registry.live(name);
    if (record.isFamily) return record;
    const message = `"${name.name}" is one actor and not a family. Get it with troupe.actors.get("${name.name}").`;
    throw troupeError("INVALID_ARGUMENT", message);
  }

  #notFound({ name, namespace }: QualifiedName): Error {
    const records = this.registry.directory.all().map(({ record }) => record);
    const families = records.filter((record) => record.isFamily && record.namespace === namespace && !record.death);
    const names = families.flatMap((record) => record.name ?? []);
    const file = configNameOf(this.services.workspace.root);
    const advice =
      didYouMean(name, names) ||
      ` Declare it under "families" in ${file} and deploy that, or pass its class or its "path/file.ts:Export".`;
    const where = namespace === DEFAULT_NAMESPACE ? "" : ` in namespace "${namespace}"`;
    return troupeError("ACTOR_NOT_FOUND", `No family is named "${name}"${where}.${advice}`);
  }
}
