const QUICK_MS = 0.5;

/** How the methods of one class have behaved so far. The members of a family share this. */
export class MethodProfiles {
  readonly #isQuick = new Map<string, boolean>();

  /** Whether the synchronous part of the method's latest call was short. False until a call of it has returned. */
  isQuick(method: string): boolean {
    return this.#isQuick.get(method) === true;
  }

  record(method: string, elapsedMs: number): void {
    this.#isQuick.set(method, elapsedMs < QUICK_MS);
  }
}
