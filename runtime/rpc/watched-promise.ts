/**
 * A promise that reports when something waits for its value. The search for deadlocks needs to know, because a call
 * that nobody awaits is part of no deadlock.
 */
export class WatchedPromise<T> extends Promise<T> {
  #onWait: (() => void) | undefined;

  watch(onWait: (() => void) | undefined): this {
    this.#onWait = onWait;
    return this;
  }

  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const derived = super.then(onValue, onError) as WatchedPromise<A | B>;
    // A `catch` does not wait for the value, but awaiting the promise that `catch` returns does.
    if (!onValue) return derived.watch(this.#onWait);
    this.#onWait?.();
    return derived;
  }
}
