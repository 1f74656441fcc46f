import type { FamilyOptions } from "../options/types";
import type { TargetRef } from "../target";
import type { SharedRef } from "./shared-ref";

/** What a handle or a shared value is on the wire: enough for any client of the same runtime to make its own. */
export type HandleRef = CalleeRef | SharedRef;

export type CalleeRef =
  | ({ readonly kind: "actor" } & ActorIdentity)
  | { readonly kind: "member"; readonly family: FamilyRef; readonly key: string }
  | { readonly kind: "deployment"; readonly application: string; readonly deployment: string };

export interface ActorIdentity {
  readonly id: string;
  /** The actor's name or, if it has none, the name of its class. */
  readonly label: string;
  readonly maxPendingCalls?: number | undefined;
}

/** A family is created by the first call to a member, so the reference holds everything needed to create the family. */
export interface FamilyRef {
  /** Absent for a family that was asked for by its name alone, and so is never created. */
  readonly target?: TargetRef;
  readonly options: FamilyOptions & { readonly name: string; readonly namespace: string };
}

/** The key under which a handle shows its reference. The symbol is global, so that all copies of the SDK agree. */
export const HANDLE_REF = Symbol.for("troupe.handle");

/** The reference of a handle that can be called. */
export function refOf(value: unknown): CalleeRef | undefined {
  const ref = anyRefOf(value);
  return ref?.kind === "value" ? undefined : ref;
}

/** The reference of a handle or of a shared value. */
export function anyRefOf(value: unknown): HandleRef | undefined {
  return (value as { [HANDLE_REF]?: HandleRef } | null | undefined)?.[HANDLE_REF];
}
