/** The text or bytes that a file holds for an object whose substance is not in its properties, or else the value itself. */
export function standIn(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof URL || value instanceof URLSearchParams || value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return value instanceof DataView ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : value;
}
