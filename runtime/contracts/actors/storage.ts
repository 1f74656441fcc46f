/**
 * The key of an entry. Numbers sort as numbers, strings by code point, and arrays element by element. `"a"` and `["a"]`
 * are two keys.
 */
export type StorageKey = string | number | readonly (string | number)[];

export interface StorageEntry<Value = unknown, Key extends StorageKey = StorageKey> {
  readonly key: Key;
  readonly value: Value;
}

/** An entry is listed if it meets all of `prefix`, `start` and `end`. */
export interface StorageListOptions {
  /**
   * A string matches the string keys that begin with it. An array matches the array keys that begin with those whole
   * elements, so `["m", 1]` matches `["m", 1, "a"]` but not `["m", 10]`.
   */
  readonly prefix?: string | readonly (string | number)[] | undefined;
  /** The lowest key to give. It is a whole key, and is the lower bound also with `reverse`. */
  readonly start?: StorageKey | undefined;
  /** Only keys below this one are given. It is a whole key, and is the upper bound also with `reverse`. */
  readonly end?: StorageKey | undefined;
  /** Begins with the highest key. Default: false. */
  readonly reverse?: boolean | undefined;
  /** The most entries to give. Default: no limit. */
  readonly limit?: number | undefined;
}

/**
 * The ordered key-value store of a durable actor or member. A change can be read at once, and is stored together with
 * `state` and the alarms: before the call is answered, or at `save()`.
 *
 * @example
 * const { storage } = currentActor();
 * storage.set(["message", this.state.count++], { text });
 * storage.list<Message>({ prefix: ["message"], reverse: true, limit: 50 });
 */
export interface ActorStorage {
  /** Gives a fresh copy of the value, or `undefined` if there is no entry. */
  // eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- Only the caller knows what it has stored.
  readonly get: <Value = unknown>(key: StorageKey) => Value | undefined;
  /** Stores a copy of the value, which is anything that a call can carry apart from `undefined`. */
  readonly set: (key: StorageKey, value: unknown) => void;
  /** Says whether there was an entry. */
  readonly delete: (key: StorageKey) => boolean;
  /** Gives entries in the order of their keys. */
  readonly list: <Value = unknown, Key extends StorageKey = StorageKey>(
    options?: StorageListOptions,
  ) => StorageEntry<Value, Key>[];
}
