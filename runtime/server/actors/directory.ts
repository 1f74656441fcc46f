import { didYouMean } from "../../base/nearest";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { CrashInfo } from "../../contracts/condition";
import { troupeError, type TroupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { Session } from "../control/session";
import type { ActorRecord } from "../store/records";
import type { SupervisedActor } from "./supervised-actor";

/** A user's actor or family. */
export interface RegisteredActor {
  record: ActorRecord;
  /** Absent for an actor that was already dead when the runtime started. A restart of a dead actor puts a new one here. */
  actor: SupervisedActor | undefined;
  /** The crashes of the `SupervisedActor`s that were here before the present one. */
  earlierCrashes?: CrashInfo;
  /** Why the actor is not as `troupe.json` declared it at the latest deploy. */
  deployFailure?: string | undefined;
  /** The latest reload or update, if its code did not start. */
  failedUpdate?: { readonly bundle: string; readonly error: TroupeError } | undefined;
  /** The connection that an actor which is not detached ends with. */
  owner?: Session | undefined;
  /** After this is called, the end of the owner's connection leaves the actor alone. */
  disown?: (() => void) | undefined;
}

export interface QualifiedName {
  readonly name: string;
  readonly namespace: string;
}

export interface DirectoryListener {
  /** Whether a dead actor has to stay, however many others die after it. */
  mustKeep(record: ActorRecord): boolean;
  /** The actor has been dropped from the directory. */
  forgotten(record: ActorRecord): void;
}

const MAX_DEAD_ACTORS = 100;

/** The users' actors, by id and by name. The latest dead ones stay, so that a dead name can be told from an unknown one. */
export class ActorDirectory {
  readonly #byId = new Map<string, RegisteredActor>();
  /** The live holder of each name, or else its last holder. */
  readonly #byName = new Map<string, RegisteredActor>();
  /** In the order in which they died. */
  readonly #dead = new Set<RegisteredActor>();

  constructor(private readonly listener: DirectoryListener) {}

  all(): RegisteredActor[] {
    return [...this.#byId.values()];
  }

  has(registered: RegisteredActor): boolean {
    return this.#byId.get(registered.record.id) === registered;
  }

  /** Finds dead actors too. */
  find(selector: ActorSelector): RegisteredActor | undefined {
    return "id" in selector ? this.#byId.get(selector.id) : this.#byName.get(nameKey(selector));
  }

  /** The record of the live actor that has the name. */
  holderOf(name: QualifiedName): ActorRecord | undefined {
    const record = this.#byName.get(nameKey(name))?.record;
    return record?.death ? undefined : record;
  }

  /** Call this again for an actor that has been given a name, or has been brought back to life. */
  add(registered: RegisteredActor): void {
    const { id, name, namespace, death } = registered.record;
    this.#byId.set(id, registered);
    if (name !== undefined && !(death && this.holderOf({ name, namespace }))) {
      this.#byName.set(nameKey({ name, namespace }), registered);
    }
    if (death) this.markDead(registered, death);
    else this.#dead.delete(registered);
  }

  markDead(registered: RegisteredActor, death: ActorRecord["death"]): void {
    registered.record = { ...registered.record, death };
    registered.disown?.();
    if (!this.has(registered)) return;
    this.#dead.add(registered);
    for (const oldest of this.#dead) {
      if (this.#dead.size <= MAX_DEAD_ACTORS) break;
      if (!this.listener.mustKeep(oldest.record)) this.forget(oldest);
    }
  }

  forget(registered: RegisteredActor): void {
    const { id, name, namespace } = registered.record;
    this.#dead.delete(registered);
    this.#byId.delete(id);
    if (name !== undefined && this.find({ name, namespace }) === registered) {
      this.#byName.delete(nameKey({ name, namespace }));
    }
    this.listener.forgotten(registered.record);
  }

  /** The error for a name that nothing holds, with the likeliest thing that was meant. */
  notFound({ name, namespace }: QualifiedName): Error {
    const live = [...this.#byName.values()].map(({ record }) => record).filter(({ death }) => !death);
    const elsewhere = live.find((record) => record.name === name);
    const neighbours = live.filter((record) => record.namespace === namespace).map((record) => record.name ?? "");
    const advice = elsewhere
      ? ` There is one in namespace "${elsewhere.namespace}".`
      : didYouMean(name, neighbours) || " Register it first.";
    const where = namespace === DEFAULT_NAMESPACE ? "" : ` in namespace "${namespace}"`;
    return troupeError("ACTOR_NOT_FOUND", `No actor is named "${name}"${where}.${advice}`);
  }
}

export function nameKey({ name, namespace }: QualifiedName): string {
  return JSON.stringify([namespace, name]);
}

/** Selects an actor by its name if it has one, and otherwise by its id. */
export function selectorOf({ id, name, namespace }: ActorRecord): ActorSelector {
  return name === undefined ? { id } : { name, namespace };
}
