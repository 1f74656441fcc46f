/**
 * What to write to a file in place of an object that has no properties to write, such as a URL or an `ArrayBuffer`: its
 * text or its bytes. Any other value is returned as it is.
 */
export function standIn(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof URL || value instanceof URLSearchParams || value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return value instanceof DataView ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : value;
}
