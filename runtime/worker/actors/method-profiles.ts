/** How a method has behaved so far. */
export interface MethodProfile {
  /** Whether the synchronous part of the method's latest call was short. */
  isQuick: boolean;
  /** Whether no call of the method has returned a promise or a stream. */
  isSynchronous: boolean;
}

const QUICK_MS = 0.5;

/** The profiles of one class's methods. The members of a family share them. */
export class MethodProfiles {
  readonly #profiles = new Map<string, MethodProfile>();

  /** Gives nothing until a call of the method has returned. */
  get(method: string): MethodProfile | undefined {
    return this.#profiles.get(method);
  }

  record(method: string, elapsedMs: number, isSynchronous: boolean): void {
    const isQuick = elapsedMs < QUICK_MS;
    const profile = this.#profiles.get(method);
    if (profile) {
      profile.isQuick = isQuick;
      profile.isSynchronous &&= isSynchronous;
    } else {
      this.#profiles.set(method, { isQuick, isSynchronous });
    }
  }
}
