// Values and the nodes of the tree are read alone, out of records that no replay has checked. So each ends in its own CRC-32.
import { buf as crc32 } from "crc-32";

const CHECKSUM_BYTES = 4;

export function withChecksum(bytes: Uint8Array): Buffer {
  const checked = Buffer.allocUnsafe(bytes.length + CHECKSUM_BYTES);
  checked.set(bytes);
  // The length is the seed, so that zeros do not pass.
  checked.writeInt32LE(crc32(bytes, checked.length), bytes.length);
  return checked;
}

/** Gives nothing if the bytes are not those that `withChecksum` gave. */
export function withoutChecksum(checked: Buffer): Buffer | undefined {
  if (checked.length < CHECKSUM_BYTES) return undefined;
  const bytes = checked.subarray(0, -CHECKSUM_BYTES);
  return crc32(bytes, checked.length) === checked.readInt32LE(bytes.length) ? bytes : undefined;
}
