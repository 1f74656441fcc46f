import { formatLocation } from "../contracts/errors/stack";
import type { FailureReport, ReportedError, ReportedFrame, Variable } from "../contracts/jobs/report";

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
