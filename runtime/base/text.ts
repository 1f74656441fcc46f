/** Decodes a text file as editors save them: UTF-8, UTF-16 with a byte-order mark, or else Windows-1252. */
export function decodeText(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return decodeWindows1252(bytes);
  }
}

export function decodeWindows1252(bytes: Uint8Array): string {
  // Some releases of Node read this encoding as Latin-1, and so lose "€", unless they are asked to stream.
  return new TextDecoder("windows-1252").decode(bytes, { stream: true });
}
