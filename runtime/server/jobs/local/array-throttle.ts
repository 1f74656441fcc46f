import type { JobRecord } from "../../store/records";

/** The members of one array that have not ended, by id. */
interface Members {
  /** The members that are in the queue or running. */
  readonly admitted: Set<string>;
  /** The members that wait for their turn, in order. */
  readonly held: Set<string>;
}

/** Lets only `maxParallel` jobs of an array into the queue at once, so that the others hold up no job behind them. */
export class ArrayThrottle {
  readonly #arrays = new Map<string, Members>();

  /**
   * Says whether the job may queue now. If not, `leave` gives the job's id when its turn has come. A job that is queued
   * again after a timeout or a pre-emption keeps its turn.
   */
  admit({ id, array, options: { maxParallel } }: JobRecord): boolean {
    if (!array || maxParallel === undefined) return true;
    const members = this.#arrays.get(array.id) ?? { admitted: new Set(), held: new Set() };
    this.#arrays.set(array.id, members);
    const isAdmitted = members.admitted.has(id) || members.admitted.size < maxParallel;
    if (isAdmitted) members.admitted.add(id);
    else members.held.add(id);
    return isAdmitted;
  }

  holds({ id, array }: JobRecord): boolean {
    const members = array && this.#arrays.get(array.id);
    return members?.held.has(id) ?? false;
  }

  /** Forgets a job that has ended. Gives the id of the job that is admitted in its place, if any. */
  leave({ id, array }: JobRecord): string | undefined {
    const members = array && this.#arrays.get(array.id);
    if (!members) return undefined;
    const { admitted, held } = members;
    held.delete(id);
    const wasAdmitted = admitted.delete(id);
    if (!wasAdmitted) return undefined;

    const [next] = held;
    if (next !== undefined) {
      held.delete(next);
      admitted.add(next);
    }
    if (admitted.size === 0) this.#arrays.delete(array.id);
    return next;
  }
}
