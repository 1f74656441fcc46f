import { decodeValue, type ReviveHandle, type ReviveJob } from "./value-reader";

/** Reads the arguments of an actor, a deployment or a job, which are stored and sent as one value in base64. */
export function decodeArguments(encoded: string, revive: ReviveHandle | undefined, reviveJob?: ReviveJob): unknown[] {
  return decodeValue(Buffer.from(encoded, "base64"), revive, reviveJob) as unknown[];
}
