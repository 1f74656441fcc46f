const KEEP_MS = 5000;

/**
 * A cache of one value that was costly to decode, kept for a few seconds after its last use. One is enough, since the
 * parts that need the same value tend to come one after another.
 */
export class LatestOnly<T> {
  #latest: { readonly key: string; readonly value: T } | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** `key` is anything that JSON can hold. */
  async get(key: unknown, decode: () => Promise<T>): Promise<T> {
    const keyText = JSON.stringify(key);
    if (this.#latest?.key !== keyText) {
      // Let go of the old value first, so that the two are not in memory together.
      this.#latest = undefined;
      this.#latest = { key: keyText, value: await decode() };
    }
    if (this.#timer) this.#timer.refresh();
    else this.#timer = setTimeout(() => this.#forget(), KEEP_MS).unref();
    return this.#latest.value;
  }

  #forget(): void {
    this.#latest = undefined;
  }
}
