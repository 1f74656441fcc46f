const LARGE_STATE_BYTES = 1024 * 1024;
const FORGOTTEN_STATE =
  'The actor is durable, but has no "state" property and nothing in its storage, so none of its fields is kept. Give the class one, as in: state = { total: 0 }';

/** What there is to say of the states of one actor or family. Each warning is logged as it begins. */
export class StateWarnings {
  readonly #largeKeys = new Set<string>();
  /** Set while a state is large enough to make calls slow. */
  #largeState: string | undefined;
  #isStateForgotten = false;

  get text(): string | undefined {
    return this.#isStateForgotten ? FORGOTTEN_STATE : this.#largeState;
  }

  noteStateSize(key: string, stateBytes: number): void {
    if (stateBytes <= LARGE_STATE_BYTES) {
      this.#largeKeys.delete(key);
      if (this.#largeKeys.size === 0) this.#largeState = undefined;
    } else if (!this.#largeKeys.has(key)) {
      this.#largeKeys.add(key);
      const subject = key ? `The state of "${key}"` : "The state";
      const size = (stateBytes / 1024 ** 2).toFixed(1);
      this.#largeState = `${subject} has grown to ${size} MB, and all of it is written at each change. Keep what grows in currentActor().storage, where a write costs only its own size.`;
      console.warn(this.#largeState);
    }
  }

  /** For an object that has started, while nothing is in storage. */
  checkForState(object: object): void {
    if (this.#isStateForgotten || !seemsToLackState(object)) return;
    console.warn(FORGOTTEN_STATE);
    this.#isStateForgotten = true;
  }

  /** An entry shows that a class without `state` was meant to be so. */
  noteEntry(): void {
    this.#isStateForgotten = false;
  }
}

/**
 * Whether the author of a durable object seems to have forgotten `state`. A class that keeps everything in `storage` has
 * no entries yet at its first start, and only its source tells it from such a mistake. That is a guess, so it only leads to a warning.
 */
function seemsToLackState(object: object): boolean {
  if ("state" in object || Object.hasOwn(object, "storage")) return false;
  for (let each = Reflect.getPrototypeOf(object); each; each = Reflect.getPrototypeOf(each)) {
    if (/\bstorage\b/.test(String(each.constructor))) return false;
  }
  return true;
}
