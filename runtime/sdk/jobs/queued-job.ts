import { existsSync } from "node:fs";
import { Scrubber } from "../../base/secrets";
import { troupeError } from "../../contracts/errors/errors";
import type { FailureReport } from "../../contracts/jobs/report";
import type { JobFiles } from "../../contracts/jobs/running-job";
import { hasEnded, hasFailed, type JobInfo } from "../../contracts/jobs/status";
import { formatTarget } from "../../contracts/target";
import { decodeValue } from "../../contracts/values/value-reader";
import { processRole } from "../../rpc/process-role";
import { FrozenSources } from "../../storage/frozen-sources";
import {
  type JobCheckpoint,
  type JobOutcome,
  jobPaths,
  type JobPaths,
  parseJobFile,
  readEnvironment,
  readIfThere,
  readSubmission,
  rebased,
} from "../../storage/job-folder";
import { lastLines, LogReader } from "../../storage/log-reader";
import { SnapshotTaker, type ValueSnapshot, variablesOf } from "../../views/snapshot";
import type { Client } from "../client";
import { filesOf, Job, type JobResult, type Submission, type Tracker } from "./job";

export function queuedJob<T>(client: Client, info: JobInfo): Job<T> {
  return new Job(new QueuedJob(client, info));
}

/** The source files that a job of the runtime's runs, as they were when it was submitted. */
export function sourcesOf({ workspace }: Client, id: string): FrozenSources {
  return new FrozenSources(jobPaths(workspace.jobFolder(id)).bundle);
}

/** Follows a job that the runtime runs. The runtime knows its state, and its folder holds all else. */
export class QueuedJob implements Tracker {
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

  /** A job that asks again and again is waiting too, and has to lend its CPUs for long enough to let another start. */
  poll(): Promise<void> {
    return this.#ask(processRole().kind === "job" ? "jobs.poll" : "jobs.get");
  }

  wait({ background } = { background: false }): Promise<void> {
    return this.#ask("jobs.wait", background);
  }

  async cancel(): Promise<void> {
    if (!hasEnded(this.info.state)) {
      [this.info = this.info] = await this.client.control.request("jobs.cancel", { id: this.info.id });
    }
  }

  ending(): JobResult {
    const { id, state, message, location, startedAtMs } = this.info;
    const { stdout, stderr, result, folder } = this.paths;
    const outcome = state === "CANCELLED" ? undefined : (this.#valueIn(result) as JobOutcome | undefined);
    if (outcome?.ok) return { value: outcome.value };
    if (state === "DONE") {
      return {
        error: troupeError("JOB_NOT_FOUND", `The result of job ${id} is no longer in ${folder}. Run it again.`),
      };
    }
    if (state === "FAILED" && startedAtMs === null) {
      return { error: troupeError("SUBMISSION_FAILED", `Job ${id} failed: ${message}`) };
    }

    const facts = { state, stdoutPath: stdout, stderrPath: stderr };
    if (outcome) {
      const { error: cause } = outcome;
      const summary = `Job ${id} failed: ${message}`;
      return { error: Object.assign(troupeError("JOB_FAILED", summary, { cause, location }), facts) };
    }
    const [errors = "", output = ""] = [stderr, stdout].map((path) =>
      lastLines(new LogReader(path, 16_384).read(), 40),
    );
    const tail = errors || output;
    const summary = `Job ${id} ${state === "CANCELLED" ? "was cancelled." : `failed: ${message}`}${tail && `\nThe end of its log:\n${tail}`}`;
    return {
      error: Object.assign(troupeError(state === "TIMEOUT" ? "JOB_FAILED" : "JOB_UNCOMPLETED", summary), facts),
    };
  }

  async report(): Promise<FailureReport | null> {
    const { id, target, state, message } = this.info;
    if (!hasFailed(state)) return null;
    const saved = readIfThere(this.#paths.report);
    if (saved) {
      const then = readSubmission(this.#paths);
      const { root } = this.client.workspace;
      const revive = (key: string, value: unknown): unknown =>
        key === "file" ? rebased(String(value), then, root) : value;
      return parseJobFile(this.#paths.report, saved, (bytes) => JSON.parse(bytes.toString(), revive) as FailureReport);
    }
    const scrubber = this.#scrubber();
    const camera = new SnapshotTaker(scrubber);
    const names = await this.client.control.request("jobs.parameters", { id });
    const args = this.submission().args.map((value, index): [string, ValueSnapshot] => [
      names[index] || String(index + 1),
      camera.take(names[index] ?? "", value),
    ]);
    const note = "There are no frames or local variables, since the job's process saved none before it ended.";
    return {
      id,
      target,
      error: { name: state, message, fields: [] },
      arguments: variablesOf(args, scrubber),
      frames: [],
      note,
      causes: [],
    };
  }

  submission(): Submission {
    if (!existsSync(this.#paths.submission)) {
      throw troupeError("JOB_NOT_FOUND", `The files of job ${this.info.id} are no longer in ${this.paths.folder}.`);
    }
    const { code, args } = readSubmission(this.#paths);
    const checkpoint = this.#valueIn(this.#paths.checkpoint) as JobCheckpoint | undefined;
    return {
      target: formatTarget(checkpoint?.target ?? code),
      args: checkpoint?.args ?? (decodeValue(Buffer.from(args, "base64"), this.client.handle) as unknown[]),
    };
  }

  #valueIn(path: string): unknown {
    const saved = readIfThere(path);
    return saved && parseJobFile(path, saved, (bytes) => decodeValue(bytes, this.client.handle));
  }

  #scrubber(): Scrubber {
    return Scrubber.of(existsSync(this.#paths.environment) ? readEnvironment(this.#paths) : {});
  }

  async #ask(method: "jobs.get" | "jobs.poll" | "jobs.wait", background = false): Promise<void> {
    if (hasEnded(this.info.state)) return;
    const info = await this.client.control.request(
      method,
      { id: this.info.id, waiterPid: process.pid },
      { background },
    );
    // The answer to a slower question must not bring an ended job back.
    if (!hasEnded(this.info.state)) this.info = info;
  }
}
