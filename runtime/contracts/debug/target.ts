/** Names the editor's watch to a program that it has launched under the debugger. */
export const DEBUG_WATCH_VARIABLE = "TROUPE_DEBUG_WATCH";

/** A process whose inspector is open, and to which the editor is to attach. */
export interface DebugTarget {
  readonly pid: number;
  readonly title: string;
  readonly url: string;
  /** A pattern for the bundles that it runs. */
  readonly bundles: string;
  /** Set for a job. It is to stop at an error that nothing catches, and also at a caught one that meets the condition. */
  readonly job?: { readonly id: string; readonly stopCondition: string | undefined } | undefined;
}
