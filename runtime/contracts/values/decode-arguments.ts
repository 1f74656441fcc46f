import { decodeValue } from "./value-reader";

/** Reads the arguments of an actor, a deployment or a job, which are stored and sent as one value in base64. */
export function decodeArguments(encoded: string, revive: Parameters<typeof decodeValue>[1]): unknown[] {
  return decodeValue(Buffer.from(encoded, "base64"), revive) as unknown[];
}
