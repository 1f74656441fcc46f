const KEEP_MS = 5000;

/** Keeps one thing that was costly to decode for a moment, since the parts that need it tend to come one after another. */
export class LatestOnly<T> {
  #latest: { readonly key: string; readonly value: T } | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** `key` is anything that JSON can hold. */
  async get(key: unknown, decode: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(key);
    if (this.#latest?.key !== text) this.#latest = undefined;
    const { value } = (this.#latest ??= { key: text, value: await decode() });
    this.#timer = this.#timer?.refresh() ?? setTimeout(() => (this.#latest = undefined), KEEP_MS).unref();
    return value;
  }
}
