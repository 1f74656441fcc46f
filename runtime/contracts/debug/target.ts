/** Names the editor's watch to a program that it has launched under the debugger. */
export const DEBUG_WATCH_VARIABLE = "TROUPE_DEBUG_WATCH";

/** A process whose inspector is open, and to which the editor is to attach. */
export interface DebugTarget {
  readonly pid: number;
  readonly title: string;
  readonly url: string;
  /** A glob that matches the bundles that the process runs. */
  readonly bundles: string;
  /** Set for a job. The debugger stops at any uncaught error, and at a caught error that meets `stopCondition`. */
  readonly job?: { readonly id: string; readonly stopCondition: string | undefined } | undefined;
}

/** The key of a global symbol, which a job sets to `true` as it repeats a failed call. A `stopCondition` can read it. */
export const CALL_BEGUN_KEY = "troupe.callBegun";
