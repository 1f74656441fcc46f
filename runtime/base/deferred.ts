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
export async function settlesWithin(promise: Promise<unknown>, limitMs: number): Promise<boolean> {
  const outcome = deferred<boolean>();
  const timer = setTimeout(outcome.resolve, limitMs, false);
  const settled = (): void => outcome.resolve(true);
  promise.then(settled, settled);
  return outcome.promise.finally(() => clearTimeout(timer));
}

/** For a rejection that is reported by another route. */
export function ignore(): void {
  // Nothing to do.
}
