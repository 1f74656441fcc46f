import { encodeValue } from "./value-writer";

/** The reverse of `decodeArguments`. */
export function encodeArguments(args: readonly unknown[]): string {
  return Buffer.from(encodeValue(args, "args")).toString("base64");
}
