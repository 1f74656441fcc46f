import { didYouMean } from "../../base/nearest";
import type { ActorSelector } from "../../contracts/actors/methods";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { ActorRecord } from "../store/records";
import type { SupervisedActor } from "./supervised-actor";

const MAX_DEAD_ENTRIES = 100;

export interface Entry {
  record: ActorRecord;
  /** Absent for one that was already dead when the runtime started. */
  readonly actor: SupervisedActor | undefined;
  /** Lets go of the connection that owns it, if one does. */
  disown?: () => void;
}

/** The users' actors by id and by name. The latest dead ones stay, so that a dead name can be told from an unknown one. */
export class Directory {
  readonly #byId = new Map<string, Entry>();
  /** The live holder of each name, or else its last dead one. */
  readonly #byName = new Map<string, Entry>();
  readonly #dead = new Set<Entry>();

  /** `onForget` hears of each entry that is dropped. */
  constructor(private readonly onForget: (record: ActorRecord) => void) {}

  all(): Entry[] {
    return [...this.#byId.values()];
  }

  find(selector: ActorSelector): Entry | undefined {
    return "id" in selector ? this.#byId.get(selector.id) : this.#byName.get(nameKey(selector));
  }

  live(selector: ActorSelector): Entry | undefined {
    const entry = this.find(selector);
    return entry?.record.death ? undefined : entry;
  }

  /** Also for an entry that has been given a name since it was added. */
  add(entry: Entry): void {
    const { id, name, namespace, death } = entry.record;
    this.#byId.set(id, entry);
    if (name !== undefined) this.#byName.set(nameKey({ name, namespace }), entry);
    if (death) this.bury(entry, death);
  }

  bury(entry: Entry, death: ActorRecord["death"]): void {
    entry.record = { ...entry.record, death };
    entry.disown?.();
    this.#dead.add(entry);
    for (const oldest of this.#dead) {
      if (this.#dead.size <= MAX_DEAD_ENTRIES) break;
      this.forget(oldest);
    }
  }

  forget(entry: Entry): void {
    const { id, name, namespace } = entry.record;
    this.#dead.delete(entry);
    this.#byId.delete(id);
    if (name !== undefined && this.find({ name, namespace }) === entry) {
      this.#byName.delete(nameKey({ name, namespace }));
    }
    this.onForget(entry.record);
  }

  /** The error for a name that nothing holds, with the likeliest thing that was meant. */
  notFound({ name, namespace }: { name: string; namespace: string }): Error {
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

export function nameKey({ name, namespace }: { name: string; namespace: string }): string {
  return JSON.stringify([namespace, name]);
}
