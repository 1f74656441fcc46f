import type { JobRecord } from "../../store/records";

/** Lets only `maxParallel` jobs of an array into the queue at once, so that the others hold up nobody behind them. */
export class ArrayThrottle {
  readonly #arrays = new Map<string, { readonly admitted: Set<string>; readonly held: Set<string> }>();

  /** Says whether the job may queue now. If not, `leave` gives its id when its turn has come. */
  admit({ id, array, options: { maxParallel } }: JobRecord): boolean {
    if (!array || maxParallel === undefined) return true;
    const members = this.#arrays.get(array.id) ?? { admitted: new Set(), held: new Set() };
    this.#arrays.set(array.id, members);
    (members.admitted.has(id) || members.admitted.size < maxParallel ? members.admitted : members.held).add(id);
    return members.admitted.has(id);
  }

  holds({ id, array }: JobRecord): boolean {
    return this.#arrays.get(array?.id ?? "")?.held.has(id) ?? false;
  }

  /** A job has ended. Gives the one that takes its place, if any. */
  leave({ id, array }: JobRecord): string | undefined {
    const { admitted, held } = this.#arrays.get(array?.id ?? "") ?? {};
    held?.delete(id);
    if (!admitted?.delete(id)) return undefined;
    const [next] = held ?? [];
    if (next !== undefined && held?.delete(next)) admitted.add(next);
    if (admitted.size === 0) this.#arrays.delete(array?.id ?? "");
    return next;
  }
}
