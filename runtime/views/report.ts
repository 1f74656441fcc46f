import { formatLocation } from "../contracts/errors/stack";
import type { FailureReport, ReportedError, ReportedFrame, Variable } from "../contracts/jobs/report";

/** A job's failure report as text. `withSource` adds the lines around each frame. */
export function reportText(report: FailureReport, root: string, { withSource = true } = {}): string {
  const lines = [`${report.id} (${report.target}) failed`, ...errorLines(report, "")];
  if (report.arguments.length > 0) lines.push("", "Arguments", ...variableLines(report.arguments));
  lines.push(...stackLines(report, root, withSource));
  for (const cause of report.causes) {
    lines.push("", ...errorLines(cause, "Caused by "), ...stackLines(cause, root, withSource));
  }
  return lines.join("\n");
}

function errorLines({ error }: ReportedError, prefix: string): string[] {
  return [`${prefix}${error.name}: ${error.message}`, ...variableLines(error.fields)];
}

function stackLines({ frames, note }: ReportedError, root: string, withSource: boolean): string[] {
  const lines: string[] = [];
  for (const frame of frames) {
    lines.push("", `at ${frame.name} (${formatLocation(frame, root)})`);
    if (withSource) lines.push(...sourceLines(frame));
    // Where the error has a note, the note says why variables are missing.
    if (frame.locals) lines.push(...variableLines(frame.locals));
    else if (note === null) lines.push("    (It was waiting at an await, so its variables could not be saved.)");
  }
  if (note) lines.push("", note);
  return lines;
}

/** The source around a frame, numbered, with a mark on the frame's own line. */
function sourceLines({ source, line }: ReportedFrame): string[] {
  if (!source) return [];
  const width = String(source.firstLine + source.lines.length).length;
  return source.lines.map((text, index) => {
    const number = source.firstLine + index;
    return `  ${number === line ? ">" : " "} ${String(number).padStart(width)} | ${text}`;
  });
}

function variableLines(variables: readonly Variable[]): string[] {
  return variables.map(({ name, value }) => `${name} = ${value}`.replace(/^/gm, "    "));
}
