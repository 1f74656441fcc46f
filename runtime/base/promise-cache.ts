/**
 * Lets callers share work that is under way or has just been done. A result is kept for `keepMs` after it arrives. A
 * failure is not kept, so the next caller tries again.
 */
export class PromiseCache<T> {
  readonly #promises = new Map<string, Promise<T>>();

  constructor(private readonly keepMs: number) {}

  get(key: string, compute: () => Promise<T>): Promise<T> {
    const cached = this.#promises.get(key);
    if (cached) return cached;

    const promise = compute();
    this.#promises.set(key, promise);
    const forget = (): void => {
      this.#promises.delete(key);
    };
    promise.then(() => setTimeout(forget, this.keepMs).unref(), forget);
    return promise;
  }
}
