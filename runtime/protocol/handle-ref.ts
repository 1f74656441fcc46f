/** What a handle is on the wire: enough for any client of the same runtime to make its own. */
export type HandleRef =
  | { readonly kind: "actor"; readonly id: string; readonly label: string }
  | { readonly kind: "deployment"; readonly application: string; readonly deployment: string };

/** The key under which a handle shows its reference. It is shared, so that all copies of the SDK agree. */
export const HANDLE_REF = Symbol.for("troupe.handle");

export function refOf(value: unknown): HandleRef | undefined {
  return (value as { [HANDLE_REF]?: HandleRef } | null | undefined)?.[HANDLE_REF];
}
