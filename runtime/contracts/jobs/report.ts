import type { SourceLocation } from "../errors/errors";
import { formatLocation } from "../errors/stack";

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

/** The report for people. `withSource` adds the lines around each frame. */
export function reportText(report: FailureReport, root: string, { withSource = true } = {}): string {
  const variables = (list: readonly Variable[]): string[] =>
    list.map(({ name, value }) => `${name} = ${value}`.replace(/^/gm, "    "));
  const frameLines = (frame: ReportedFrame, note: string | null): string[] => {
    const { firstLine = 0, lines = [] } = (withSource && frame.source) || {};
    const width = String(firstLine + lines.length).length;
    const source = lines.map(
      (text, index) =>
        `  ${firstLine + index === frame.line ? ">" : " "} ${String(firstLine + index).padStart(width)} | ${text}`,
    );
    const missing = note === null ? ["    (It was waiting at an await, so its variables could not be saved.)"] : [];
    return [
      "",
      `at ${frame.name} (${formatLocation(frame, root)})`,
      ...source,
      ...(frame.locals ? variables(frame.locals) : missing),
    ];
  };
  const heading = ({ error: { name, message, fields } }: ReportedError, lead: string): string[] => [
    `${lead}${name}: ${message}`,
    ...variables(fields),
  ];
  const body = ({ frames, note }: ReportedError): string[] => [
    ...frames.flatMap((frame) => frameLines(frame, note)),
    ...(note ? ["", note] : []),
  ];
  return [
    `${report.id} (${report.target}) failed`,
    ...heading(report, ""),
    ...(report.arguments.length > 0 ? ["", "Arguments", ...variables(report.arguments)] : []),
    ...body(report),
    ...report.causes.flatMap((cause) => ["", ...heading(cause, "Caused by "), ...body(cause)]),
  ].join("\n");
}
