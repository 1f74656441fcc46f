import type { HandleRef } from "../contracts/values/handle-ref";
import { accessTo, type SharedAccess } from "../contracts/values/shared-ref";
import { decodeValue } from "../contracts/values/value-reader";
import { encodeValue } from "../contracts/values/value-writer";
import { revive } from "./directory";

/**
 * Gives a function that makes a fresh copy of a constructor's arguments. The shared values among them are read at once and
 * kept, as a runtime keeps them for a restart, so their owner may release them.
 */
export function keepArguments(args: readonly unknown[]): () => unknown[] {
  const bytes = Buffer.from(encodeValue(args, "args"));
  const values = new Map<string, unknown>();
  const reviveOrRead = (ref: HandleRef): unknown => {
    if (ref.kind !== "value") return revive(ref);
    if (!values.has(ref.id)) values.set(ref.id, (accessTo(revive(ref)) as SharedAccess).read("owner", values, revive));
    return values.get(ref.id);
  };
  const copy = (): unknown[] => decodeValue(Buffer.from(bytes), reviveOrRead) as unknown[];
  copy();
  return copy;
}
