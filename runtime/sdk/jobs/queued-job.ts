import { existsSync } from "node:fs";
import { readIfThere } from "../../base/read-if-there";
import { Scrubber } from "../../base/secrets";
import { troupeError } from "../../contracts/errors/errors";
import type { FailureReport } from "../../contracts/jobs/report";
import type { JobFiles } from "../../contracts/jobs/running-job";
import { hasEnded, hasFailed, type JobInfo } from "../../contracts/jobs/status";
import { formatTarget } from "../../contracts/target";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { decodeValue } from "../../contracts/values/value-reader";
import { processRole } from "../../rpc/process-role";
import { FrozenSources } from "../../storage/frozen-sources";
import {
  type EarlierReports,
  type JobCheckpoint,
  type JobOutcome,
  jobPaths,
  type JobPaths,
  parseJobFile,
  readEnvironment,
  readSubmission,
  rebased,
} from "../../storage/job-folder";
import { lastLines, LogReader } from "../../storage/log-reader";
import { SnapshotTaker, variablesOf } from "../../views/snapshot";
import type { Client } from "../client";
import { filesOf, Job, type JobResult, type JobTracker, type Submission } from "./job";

const LOG_TAIL_BYTES = 16_384;
const LOG_TAIL_LINES = 40;

export function queuedJob<T>(client: Client, info: JobInfo): Job<T> {
  return new Job(new QueuedJob(client, info));
}

/** The source files of one of the runtime's jobs, as they were when the job was submitted. */
export function sourcesOf({ workspace }: Client, id: string): FrozenSources {
  return new FrozenSources(jobPaths(workspace.jobFolder(id)).bundle);
}

/** Follows a job that the runtime runs. The runtime knows the job's state, and everything else is read from its folder. */
export class QueuedJob implements JobTracker {
  readonly paths: JobFiles;
  readonly #paths: JobPaths;

  constructor(
    private readonly client: Client,
    public info: JobInfo,
  ) {
    this.#paths = jobPaths(client.workspace.jobFolder(info.id));
    this.paths = filesOf(this.#paths);
  }

  refresh(): Promise<void> {
    return this.#ask("jobs.get");
  }

  /** A job that polls another job is waiting too, so it lends its CPUs for long enough to let the other job start. */
  poll(): Promise<void> {
    return this.#ask(processRole().kind === "job" ? "jobs.poll" : "jobs.get");
  }

  wait({ background } = { background: false }): Promise<void> {
    return this.#ask("jobs.wait", background);
  }

  async cancel(): Promise<void> {
    if (hasEnded(this.info.state)) return;
    const [info] = await this.client.control.request("jobs.cancel", { id: this.info.id });
    if (info) this.info = info;
  }

  ending(): JobResult {
    const { state } = this.info;
    const outcome = state === "CANCELLED" ? undefined : (this.#valueIn(this.paths.result) as JobOutcome | undefined);
    // The state has the last word, because the folder may have been run again by hand.
    if (outcome?.ok && state === "DONE") return { value: outcome.value };
    return { error: this.#errorOf(outcome?.ok ? undefined : outcome) };
  }

  async report(attempt: number): Promise<FailureReport | null> {
    const isLatest = attempt === this.info.attempt;
    const ending = isLatest ? this.info : this.info.earlierAttempts.find((each) => each.attempt === attempt);
    if (!ending || !hasFailed(ending.state)) return null;
    // The job may have been retried since this object saw it end, so the earlier reports come first.
    const earlier = (this.#readReports(this.#paths.earlierReports) as EarlierReports | undefined)?.[attempt];
    const saved =
      earlier ?? (isLatest ? (this.#readReports(this.#paths.report) as FailureReport | undefined) : undefined);
    return saved ?? (await this.#reportWithoutFrames(ending));
  }

  submission(): Submission {
    if (!existsSync(this.#paths.submission)) {
      throw troupeError("JOB_NOT_FOUND", `The files of job ${this.info.id} are no longer in ${this.paths.folder}.`);
    }
    const { code, args } = readSubmission(this.#paths);
    const checkpoint = this.#valueIn(this.#paths.checkpoint) as JobCheckpoint | undefined;
    return {
      target: formatTarget(checkpoint?.target ?? code),
      args: checkpoint?.args ?? decodeArguments(args, this.client.handle),
    };
  }

  /** The error of a job that has ended without a value. `failure` is what its runner wrote, if it wrote anything. */
  #errorOf(failure: { readonly error: unknown } | undefined): Error {
    const { id, state, message, location, startedAtMs, failedDependency } = this.info;
    const { stdout, stderr, folder } = this.paths;
    if (state === "DONE") {
      return troupeError("JOB_NOT_FOUND", `The result of job ${id} is no longer in ${folder}. Run it again.`);
    }
    const summary =
      state === "CANCELLED" ? `Job ${id} was cancelled. ${message}`.trim() : `Job ${id} failed: ${message}`;
    const fields = { state, stdoutPath: stdout, stderrPath: stderr };
    if (failedDependency !== undefined) return Object.assign(troupeError("JOB_FAILED", summary), fields);
    if (state === "FAILED" && startedAtMs === null) return troupeError("SUBMISSION_FAILED", summary);
    if (failure) return Object.assign(troupeError("JOB_FAILED", summary, { cause: failure.error, location }), fields);
    // With no error to show, the end of the log is the best clue.
    const tail = tailOf(stderr) || tailOf(stdout);
    const text = tail ? `${summary}\nThe end of its log:\n${tail}` : summary;
    return Object.assign(troupeError(state === "TIMEOUT" ? "JOB_FAILED" : "JOB_UNCOMPLETED", text), fields);
  }

  #readReports(path: string): unknown {
    const saved = readIfThere(path);
    if (!saved) return undefined;
    const submission = readSubmission(this.#paths);
    const { root } = this.client.workspace;
    // The workspace may have been moved since the report was written.
    const revive = (key: string, value: unknown): unknown =>
      key === "file" ? rebased(String(value), submission, root) : value;
    return parseJobFile(path, saved, (bytes): unknown => JSON.parse(bytes.toString(), revive));
  }

  /** The report of a job whose process was killed or crashed, made of what the runtime and the submission tell. */
  async #reportWithoutFrames({ state, message }: Pick<JobInfo, "state" | "message">): Promise<FailureReport> {
    const { id, target } = this.info;
    const scrubber = Scrubber.of(existsSync(this.#paths.environment) ? readEnvironment(this.#paths) : {});
    const names = await this.client.control.request("jobs.parameters", { id });
    const args = new SnapshotTaker(scrubber).takeArguments(this.submission().args, names);
    return {
      id,
      target,
      error: { name: state, message, fields: [] },
      arguments: variablesOf(args, scrubber),
      frames: [],
      note: "There are no frames or local variables, since the job's process saved none before it ended.",
      causes: [],
    };
  }

  #valueIn(path: string): unknown {
    const saved = readIfThere(path);
    return saved && parseJobFile(path, saved, (bytes) => decodeValue(bytes, this.client.handle));
  }

  async #ask(method: "jobs.get" | "jobs.poll" | "jobs.wait", background = false): Promise<void> {
    if (hasEnded(this.info.state)) return;
    const params = { id: this.info.id, waiterPid: process.pid };
    const info = await this.client.control.request(method, params, { background });
    // Another request may have been answered meanwhile, and an older answer must not bring an ended job back.
    if (!hasEnded(this.info.state)) this.info = info;
  }
}

function tailOf(log: string): string {
  return lastLines(new LogReader(log, LOG_TAIL_BYTES).read(), LOG_TAIL_LINES);
}
