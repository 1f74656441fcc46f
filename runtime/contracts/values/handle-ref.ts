import type { FamilyOptions } from "../options/types";
import type { TargetRef } from "../target";

/** What a handle is on the wire: enough for any client of the same runtime to make its own. */
export type HandleRef =
  | ({ readonly kind: "actor" } & ActorIdentity)
  | { readonly kind: "member"; readonly family: FamilyRef; readonly key: string }
  | { readonly kind: "deployment"; readonly application: string; readonly deployment: string };

export interface ActorIdentity {
  readonly id: string;
  /** Its name, or its class's where it has none. */
  readonly label: string;
  readonly maxPendingCalls?: number | undefined;
}

/** A family is made by its first call, so its reference holds all that it takes to make it. */
export interface FamilyRef {
  readonly target: TargetRef;
  readonly options: FamilyOptions & { readonly name: string; readonly namespace: string };
}

/** The key under which a handle shows its reference. It is shared, so that all copies of the SDK agree. */
export const HANDLE_REF = Symbol.for("troupe.handle");

export function refOf(value: unknown): HandleRef | undefined {
  return (value as { [HANDLE_REF]?: HandleRef } | null | undefined)?.[HANDLE_REF];
}
