import { systemClock } from "./clock";

/** A promise together with the functions that settle it. */
export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (reason: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>["resolve"];
  let reject!: Deferred<T>["reject"];
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue;
    reject = onError;
  });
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

/** A rejection handler for a failure that is reported somewhere else. */
export function ignore(): void {
  // Nothing to do.
}
