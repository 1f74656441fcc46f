import type { SourceLocation } from "../errors/errors";

/** What a job left behind when it failed. It is stored as JSON. */
export interface FailureReport extends ReportedError {
  readonly id: string;
  readonly target: string;
  /** The arguments as they were submitted, or as the latest checkpoint had them. */
  readonly arguments: readonly Variable[];
  /** The errors that the reported error wraps, outermost first. */
  readonly causes: readonly ReportedError[];
}

export interface ReportedError {
  readonly error: { readonly name: string; readonly message: string; readonly fields: readonly Variable[] };
  /** The user's own frames, innermost first. */
  readonly frames: readonly ReportedFrame[];
  /** Why there are no local variables, if there are none. */
  readonly note: string | null;
}

export interface ReportedFrame extends SourceLocation {
  readonly name: string;
  /** The lines around the frame's line, as they were when the job was submitted. */
  readonly source: { readonly firstLine: number; readonly lines: readonly string[] } | null;
  /** The local variables as they were at the throw, or `null` if they were not recorded. */
  readonly locals: readonly Variable[] | null;
}

export interface Variable {
  readonly name: string;
  /** The value as a debugger would show it: cut short where it is large, and masked where it looks secret. */
  readonly value: string;
}
