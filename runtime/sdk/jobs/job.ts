import { readFile } from "node:fs/promises";
import { type JobOutcome, type JobPaths, jobPaths } from "../../io/job-folder";
import { lastLines, LogReader } from "../../io/log-reader";
import { decodeValue } from "../../io/value-reader";
import { codeOf, type TroupeError, troupeError } from "../../protocol/errors";
import { hasEnded, type JobInfo, type JobState } from "../../protocol/status";
import type { Client } from "../client";

/** One run of a function in a process of its own. It goes on when the program that submitted it ends. */
export class Job<T = unknown> {
  readonly jobId: string;
  /** Where the job keeps its files. */
  readonly paths: Pick<JobPaths, "folder" | "stdout" | "stderr" | "result">;
  #info: JobInfo;

  /** @internal */
  constructor(
    private readonly client: Client,
    info: JobInfo,
  ) {
    const { folder, stdout, stderr, result } = jobPaths(client.workspace.jobFolder(info.id));
    this.jobId = info.id;
    this.paths = { folder, stdout, stderr, result };
    this.#info = info;
  }

  /** The state when this object last asked. `getInfo()` asks again. */
  get state(): JobState {
    return this.#info.state;
  }

  getInfo(): Promise<JobInfo> {
    return this.#ask("jobs.get");
  }

  /** Whether the job has ended, in any way. */
  async done(): Promise<boolean> {
    return hasEnded((await this.getInfo()).state);
  }

  /** Waits until the job has ended. It does not throw because the job failed. */
  async wait(): Promise<void> {
    await this.#ask("jobs.wait");
  }

  /** Waits, and gives what the function returned. Rejects with a `FailedJobError` if it threw. */
  async result(): Promise<T> {
    const error = await this.exception();
    if (error) throw error;
    const outcome = await this.#outcome();
    if (outcome?.ok) return outcome.value as T;
    throw troupeError(
      "JOB_NOT_FOUND",
      `The result of job ${this.jobId} is no longer in ${this.paths.folder}. Run it again.`,
    );
  }

  /** Waits, and gives the error with which `result()` would reject, or `null`. */
  async exception(): Promise<TroupeError | null> {
    const { state, message, location, startedAtMs } = await this.#ask("jobs.wait");
    if (state === "DONE") return null;
    const summary = `Job ${this.jobId} ${state === "CANCELLED" ? "was cancelled." : `failed: ${message}`}`;
    if (state === "FAILED" && startedAtMs === null) return troupeError("SUBMISSION_FAILED", summary);

    const facts = { state, stdoutPath: this.paths.stdout, stderrPath: this.paths.stderr };
    const outcome = state === "FAILED" ? await this.#outcome() : undefined;
    if (outcome && !outcome.ok) {
      return Object.assign(troupeError("JOB_FAILED", summary, { cause: outcome.error, location }), facts);
    }
    const [stderr = "", stdout = ""] = [this.paths.stderr, this.paths.stdout].map((path) =>
      lastLines(new LogReader(path, 16_384).read(), 40),
    );
    const tail = stderr || stdout;
    return Object.assign(troupeError("JOB_UNCOMPLETED", summary + (tail && `\nThe end of its log:\n${tail}`)), facts);
  }

  /** Stops the job and every process that it started. It has no effect on a job that has ended. */
  async cancel(): Promise<void> {
    await this.#ask("jobs.cancel");
  }

  /** The standard output so far, or `null` before the job has started. */
  async stdout(): Promise<string | null> {
    return (await readIfThere(this.paths.stdout))?.toString() ?? null;
  }

  /** The standard error so far, or `null` before the job has started. */
  async stderr(): Promise<string | null> {
    return (await readIfThere(this.paths.stderr))?.toString() ?? null;
  }

  async #ask(method: "jobs.get" | "jobs.wait" | "jobs.cancel"): Promise<JobInfo> {
    if (!hasEnded(this.#info.state))
      this.#info = await this.client.control.request(method, { id: this.jobId, waiterPid: process.pid });
    return this.#info;
  }

  async #outcome(): Promise<JobOutcome | undefined> {
    const bytes = await readIfThere(this.paths.result);
    return bytes && (decodeValue(bytes, this.client.handle) as JobOutcome);
  }
}

async function readIfThere(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
