import { type SharedRef, VALUE_ID } from "./shared-ref";
import { decodeValue } from "./value-reader";

/** The references of the shared values in arguments that are encoded in base 64, each once. */
export function sharedRefsIn(args: string): SharedRef[] {
  const bytes = Buffer.from(args, "base64");
  // A reference is encoded as JSON. Most arguments hold none, and searching them is far quicker than decoding them.
  if (!bytes.includes('"kind":"value"')) return [];
  const refs = new Map<string, SharedRef>();
  decodeValue(bytes, (ref) => ref.kind === "value" && VALUE_ID.test(ref.id) && refs.set(ref.id, ref));
  return [...refs.values()];
}

export function sharedIdsIn(args: string): string[] {
  return sharedRefsIn(args).map(({ id }) => id);
}

/** The ids in a stored call: in its own arguments, and in those of the instance on which it is repeated. */
export function sharedIdsOfCall(call: { args: string; scratch?: { args: string } | undefined }): Set<string> {
  return new Set([...sharedIdsIn(call.args), ...sharedIdsIn(call.scratch?.args ?? "")]);
}

/** The ids of the jobs in the arguments of a job, each once. */
export function jobIdsIn(args: string): string[] {
  const bytes = Buffer.from(args, "base64");
  if (!bytes.includes('"kind":"job"')) return [];
  const ids = new Set<string>();
  decodeValue(bytes, undefined, (id) => ids.add(id));
  return [...ids];
}
