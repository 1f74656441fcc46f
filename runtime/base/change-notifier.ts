/** Tells listeners that something has changed, and lets callers wait for a condition without polling. */
export class ChangeNotifier {
  readonly #listeners = new Set<() => void>();

  /** Returns the function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  notify(): void {
    for (const listener of [...this.#listeners]) {
      // An earlier listener may have unsubscribed this one.
      if (this.#listeners.has(listener)) listener();
    }
  }

  /** Asks `probe` now and after each change, until it gives a value or throws, or until `signal` aborts. */
  until<T>(probe: () => T | undefined | false, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const ask = (): void => {
        try {
          signal?.throwIfAborted();
          const value = probe();
          if (value === undefined || value === false) return;
          resolve(value);
        } catch (error) {
          reject(error);
        }
        unsubscribe();
        signal?.removeEventListener("abort", ask);
      };
      const unsubscribe = this.subscribe(ask);
      signal?.addEventListener("abort", ask);
      ask();
    });
  }
}
