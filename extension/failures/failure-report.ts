import { readIfThere } from "../../runtime/base/read-if-there";
import { formatLocation, framesOf } from "../../runtime/contracts/errors/stack";
import type { FailureReport, ReportedFrame } from "../../runtime/contracts/jobs/report";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import { causeOf, uncaughtErrorIn } from "../../runtime/views/cause";
import { applicable } from "../../runtime/views/notes";
import { reportText } from "../../runtime/views/report";
import type { Report } from "../debug/report-viewer";
import type { Row, Subject } from "../tree/row";
import type { Failure } from "./failure";

const DEBUG = { "$(debug-alt) Debug This Failure": "troupe.debugFailure" };

/** What the user can do next about a failure of each kind of thing, as commands by their titles. */
const NEXT_STEPS: Partial<Record<Subject["kind"], Record<string, string>>> = {
  actor: { "$(debug-restart) Restart": "troupe.restartActor", "Go to Source": "troupe.goToSource" },
  deployment: { "$(refresh) Redeploy": "troupe.redeploy", "Go to Source": "troupe.goToSource" },
  // A pipeline that writes no file cannot be repeated, which both commands say.
  pipeline: {
    "$(debug-continue) Resume": "troupe.resumePipeline",
    "Start Over": "troupe.restartPipeline",
    "Go to Source": "troupe.goToSource",
  },
  schedule: { "$(play) Run Now": "troupe.runSchedule", "Go to Source": "troupe.goToSource" },
  cluster: { "Check Clusters": "troupe.runDoctor" },
};

/** The whole of a failure that is not a job's, for the report viewer. `row` is the failure's own row. */
export function reportOf(failure: Omit<Failure, "key" | "rows" | "isOngoing">, row: Row, root: string): Report {
  const { title, cause, atMs } = failure;
  const location = failure.location ?? framesOf(uncaughtErrorIn(cause))[0];
  const links = new Map(framesOf(cause.message).map((frame) => [`${frame.file}:${frame.line}:${frame.column}`, frame]));
  const place = location && formatLocation(location, root);
  const paragraphs = applicable([
    atMs ? `${title} (${new Date(atMs).toLocaleString()}):` : `${title}:`,
    cause.message,
    place && !cause.message.includes(place) && `At ${place}`,
  ]);
  return {
    path: `/troupe-failure/${row.label.replace(/[\\/]/g, " ")}`,
    text: `${paragraphs.join("\n\n")}\n`,
    row: { ...row, root },
    actions: {
      ...(row.context.includes("debuggable") && DEBUG),
      ...(!row.context.includes("abandoned") && NEXT_STEPS[row.subject.kind]),
      ...(row.logName !== undefined && { "Show Logs": "troupe.showLogs" }),
    },
    links: new Map([...links, ...(location && place ? [[place, location] as const] : [])]),
    mark: location && { location, message: causeOf(cause) },
  };
}

/** A job's failure, with its locals. `pathOf` gives the file that holds a source as it was when the job was submitted. */
export function jobReportOf(report: FailureReport, row: Row, root: string, pathOf: (file: string) => string): Report {
  const all = [report, ...report.causes].flatMap(({ frames }) => frames);
  const frames = new Map(all.map((frame) => [formatLocation(frame, root), { ...frame, file: pathOf(frame.file) }]));
  const isEdited = all.some(({ file }) => pathOf(file) !== file);
  const note = isEdited
    ? "\nThe source has been edited since. The frames lead to a copy of it as it was submitted.\n"
    : "";
  const [top] = frames.values();
  return {
    path: `/${report.id} report.log`,
    text: `${reportText(report, root, { withSource: false })}\n${note}`,
    row: { ...row, root },
    actions: {
      ...DEBUG,
      ...(row.context.includes("retryable") && { Retry: "troupe.retryFailedJobs" }),
      Rerun: "troupe.rerunJob",
      "Show Logs": "troupe.showLogs",
    },
    links: frames,
    mark: top && { location: top, message: `${report.error.name}: ${report.error.message}` },
  };
}

/**
 * The failure of an attempt after which the job was retried. The code of that time is not kept, so the report quotes its
 * lines, and a line is marked only if it still reads the same.
 */
export function attemptReportOf(report: FailureReport, attempt: number, row: Row, root: string): Report {
  const { mark, ...current } = jobReportOf(report, row, root, (file) => file);
  const [top] = report.frames;
  const quoted = {
    ...current,
    path: `/${report.id} attempt ${attempt} report.log`,
    text: `${reportText(report, root)}\n`,
    mark: top && isUnchanged(top) ? mark : undefined,
  };
  return ofEarlierAttempt(quoted, report.id, attempt);
}

/** What an open report becomes once `job` has a new attempt. The line that failed is no longer marked. */
export function afterRetry(report: Report, job: JobInfo): Report {
  const { row } = report;
  if (row.subject.kind !== "job" || row.subject.job.id !== job.id) return report;
  const { attempt } = row.subject.job;
  if (attempt >= job.attempt) return report;
  const subject = { kind: "attempt", job, attempt } as const;
  return { ...ofEarlierAttempt(report, job.id, attempt), row: { ...row, subject }, mark: undefined };
}

function ofEarlierAttempt(report: Report, id: string, attempt: number): Report {
  const text = `This is attempt ${attempt} of ${id}, which has been retried since.\n\n${report.text}`;
  return { ...report, text, actions: { "Show Logs": "troupe.showLogs" } };
}

function isUnchanged({ file, line, source }: ReportedFrame): boolean {
  const now = readIfThere(file)?.toString().split("\n")[line - 1];
  return now !== undefined && now.trim() === source?.lines[line - source.firstLine]?.trim();
}
