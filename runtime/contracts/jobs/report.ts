import type { SourceLocation } from "../errors/errors";

/** What a job left behind when it failed. It is stored as JSON. */
export interface FailureReport extends ReportedError {
  readonly id: string;
  readonly target: string;
  /** As they were submitted, or as the latest checkpoint had them. */
  readonly arguments: readonly Variable[];
  /** The errors that this one wraps, outermost first. */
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
  /** The lines around it, as they were when the job was submitted. */
  readonly source: { readonly firstLine: number; readonly lines: readonly string[] } | null;
  /** As they were at the throw, or `null` if they could not be had. */
  readonly locals: readonly Variable[] | null;
}

export interface Variable {
  readonly name: string;
  /** As a debugger would show it: cut short where it is large, and masked where it looks secret. */
  readonly value: string;
}
