const SHARED_STATE = Symbol.for("troupe.process");

/**
 * The few values that every copy of the SDK in one process must agree on. A package that the user's project depends on
 * may bring its own copy, and that copy may be of another release.
 *
 * Each module that calls this declares the fields that it owns, and no other module touches them. Released copies read
 * these fields, so a field keeps its name and its shape for good.
 */
export function sharedBetweenCopies<Fields extends object>(): Partial<Fields> {
  const globals = globalThis as Record<symbol, object | undefined>;
  // A copy of the first release uses `modules` without checking that it exists.
  globals[SHARED_STATE] ??= { modules: [] };
  return globals[SHARED_STATE];
}
