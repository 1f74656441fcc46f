/** The keys of a plain object, and of the plain objects in it. Any other value has no shape. */
export type StateShape = { readonly [key: string]: StateShape } | null;

const MAX_DEPTH = 8;

export function shapeOf(value: unknown, depth = 0): StateShape {
  if (!isPlain(value) || depth >= MAX_DEPTH) return null;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shapeOf(item, depth + 1)]));
}

/**
 * Adds to a stored state the fields that the class has gained since it was stored, at any depth. `known` is the shape
 * that the defaults had then, which tells a new field from a field that the actor has deleted.
 */
export function withInitialState(stored: unknown, defaults: unknown, known: StateShape, depth = 0): unknown {
  if (!isPlain(stored) || !isPlain(defaults) || depth >= MAX_DEPTH) return stored;
  for (const [key, value] of Object.entries(defaults)) {
    const wasKnown = known !== null && Object.hasOwn(known, key);
    if (Object.hasOwn(stored, key)) {
      const knownInside = wasKnown ? known[key] : null;
      withInitialState(stored[key], value, knownInside ?? null, depth + 1);
    } else if (!wasKnown) {
      // A plain assignment would take the key "__proto__" for the object's prototype.
      Object.defineProperty(stored, key, { value, writable: true, enumerable: true, configurable: true });
    }
  }
  return stored;
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.prototype.toString.call(value) === "[object Object]";
}
