import { ignore } from "../base/deferred";

/** Gives an object that a test can use at once, and can also await for `ready`. */
export function awaitable<Value extends object>(value: Value, ready: Promise<void>): Value & Promise<Value> {
  const promise = optional(ready.then(() => value));
  return Object.defineProperties(promise, Object.getOwnPropertyDescriptors(value)) as Value & Promise<Value>;
}

/** Lets a test leave the promise unawaited. Its failure has to show somewhere else too. */
export function optional<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(ignore);
  return promise;
}
