import { systemClock } from "./clock";

/** A promise together with its two ends. */
export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (reason: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>["resolve"];
  let reject!: Deferred<T>["reject"];
  const promise = new Promise<T>((...ends) => ([resolve, reject] = ends));
  return { promise, resolve, reject };
}

/** Whether `promise` settles within the time. It never rejects, and leaves no timer behind. */
export async function settlesWithin(promise: Promise<unknown>, limitMs: number, clock = systemClock): Promise<boolean> {
  const outcome = deferred<boolean>();
  const timer = clock.after(limitMs, () => outcome.resolve(false));
  const settled = (): void => outcome.resolve(true);
  promise.then(settled, settled);
  return outcome.promise.finally(() => timer.cancel());
}

/** For a rejection that is reported by another route. */
export function ignore(): void {
  // Nothing to do.
}
