import { ignore } from "./deferred";

/** Runs the tasks of one key one after another, so that checking a name and claiming it is a single step. */
export class KeyedLock {
  readonly #tails = new Map<string, Promise<void>>();

  /** If `signal` has aborted when the task's turn comes, the task does not run, and this rejects with the reason. */
  run<T>(key: string, task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(() => {
      signal?.throwIfAborted();
      return task();
    });
    const tail = result.then(ignore, ignore).then(() => {
      if (this.#tails.get(key) === tail) this.#tails.delete(key);
    });
    this.#tails.set(key, tail);
    return result;
  }
}
