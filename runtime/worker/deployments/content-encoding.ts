import { createRequire } from "node:module";
import type * as Zlib from "node:zlib";

// `fetch` decodes a body, but leaves `content-encoding` and `content-length` as they were. A handler that passes such a
// body on would send plain bytes under those headers. This file tells that case from a body that really is encoded.

/** Every release of Node decodes these. Only some decode zstd, and none decodes a list that has another coding in it. */
const ALWAYS_DECODED = new Set(["gzip", "x-gzip", "deflate", "br"]);
const GZIP_START = [0x1f, 0x8b];
const ZSTD_START = [0x28, 0xb5, 0x2f, 0xfd];
/** A trial of a decoder takes at most this many bytes, and gives at most this many. */
const TRIAL_BYTES = 16 * 1024;

/** The bodies of the responses that `fetch` has given, each with the `content-encoding` that it came under. */
const fetchedBodies = new WeakMap<object, string>();

/**
 * From now on, remembers the body of an encoded response from `fetch` when it is taken out, as for a new `Response`. To see
 * that, this wraps the getter `Response.prototype.body` for the whole process.
 */
export function noteFetchedBodies(): void {
  // The global class may be a library's subclass of Node's own.
  let prototype: object = Response.prototype;
  while (Object.getPrototypeOf(prototype) !== Object.prototype) prototype = Object.getPrototypeOf(prototype) as object;
  const original: TypedPropertyDescriptor<object | null> | undefined = Object.getOwnPropertyDescriptor(
    prototype,
    "body",
  );
  Object.defineProperty(prototype, "body", {
    get(this: Response) {
      const body = original?.get?.call(this);
      const encoding = this.type === "default" ? null : this.headers.get("content-encoding");
      if (body && encoding) fetchedBodies.set(body, encoding);
      return body;
    },
  });
}

/** `encoding` is the response's header. Gives `undefined` if only the body's bytes can tell. */
export function wasDecodedByFetch(response: Response, encoding: string | undefined): boolean | undefined {
  const { body } = response;
  const fetchedAs = body ? fetchedBodies.get(body) : undefined;
  // The handler may have removed the stale encoding, and have left the stale length.
  if (encoding === undefined) return fetchedAs !== undefined && isAlwaysDecoded(fetchedAs);
  if (!codingsOf(encoding).every((coding) => coding === "zstd" || ALWAYS_DECODED.has(coding))) return false;
  if (!body) return response.type !== "default" && isAlwaysDecoded(encoding);
  return fetchedAs === encoding && isAlwaysDecoded(encoding) ? true : undefined;
}

/** Whether the bytes are a body in this encoding, or the start of one. */
export function isStillEncoded(bytes: Uint8Array, isWhole: boolean, encoding: string): boolean {
  const outermost = codingsOf(encoding).at(-1);
  if (outermost === "gzip" || outermost === "x-gzip") return beginsLike(bytes, GZIP_START);
  if (outermost === "zstd") return beginsLike(bytes, ZSTD_START) || isSkippableZstdFrame(bytes);

  // The other two have no signature, so their decoders have to try. Few workers need to load those.
  const zlib = createRequire(__filename)("node:zlib") as typeof Zlib;
  const sample = bytes.subarray(0, TRIAL_BYTES);
  const isCut = !isWhole || sample.length < bytes.length;
  const { BROTLI_OPERATION_FLUSH, Z_SYNC_FLUSH } = zlib.constants;
  if (outermost === "br") return decodes(zlib.brotliDecompressSync, sample, isCut ? BROTLI_OPERATION_FLUSH : undefined);
  return [zlib.inflateSync, zlib.inflateRawSync].some((inflate) =>
    decodes(inflate, sample, isCut ? Z_SYNC_FLUSH : undefined),
  );
}

function decodes(
  decode: (bytes: Uint8Array, options: object) => unknown,
  sample: Uint8Array,
  finishFlush: number | undefined,
): boolean {
  try {
    const { engine } = decode(sample, { finishFlush, maxOutputLength: TRIAL_BYTES, info: true }) as {
      engine: Zlib.Zlib;
    };
    // Some plain texts begin with what reads as a whole, empty stream, and the decoder ignores the rest.
    return engine.bytesWritten === sample.length;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
  }
}

function beginsLike(bytes: Uint8Array, signature: readonly number[]): boolean {
  return signature.every((byte, index) => index >= bytes.length || bytes[index] === byte);
}

/** Such a frame may come first. Its signature is any of sixteen first bytes, and then these three. */
function isSkippableZstdFrame(bytes: Uint8Array): boolean {
  return bytes.length >= 4 && beginsLike(bytes.subarray(1), [0x2a, 0x4d, 0x18]);
}

function isAlwaysDecoded(encoding: string): boolean {
  return codingsOf(encoding).every((coding) => ALWAYS_DECODED.has(coding));
}

function codingsOf(encoding: string): string[] {
  return encoding.split(",").map((coding) => coding.trim().toLowerCase());
}
