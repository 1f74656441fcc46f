import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import type { JobPaths, JobSubmission } from "../../io/job-folder";
import { programPath } from "../../io/programs";
import { deferred, settlesWithin } from "../../protocol/deferred";
import type { JobSupervisorApi } from "../../protocol/worker";
import type { Services } from "../services";
import { Child } from "../workers/child";
import { capLog, type JobEnding, readEnding } from "./job-files";

const CANCEL_GRACE_MS = 1000;
const LOG_WATCH_MS = 1000;
const DEBUGGER_LIMIT_S = 60;

/** One process that runs a job. */
export class JobRun {
  readonly ended: Promise<JobEnding>;
  /** Set once a job that is to be debugged listens for the debugger. */
  inspectorUrl: string | undefined;

  /** How many of its requests are waiting for other jobs. */
  waits = 0;

  readonly #child: Child;
  readonly #released = deferred();
  #cancellation: string | undefined;

  /** Throws if the job cannot be started. */
  constructor(paths: JobPaths, debug: boolean, { workspace, reaper, changes }: Services) {
    const { cwd } = JSON.parse(readFileSync(paths.submission, "utf8")) as JobSubmission;
    const env = JSON.parse(readFileSync(paths.environment, "utf8")) as Record<string, string>;
    if (!existsSync(cwd)) throw new Error(`its working folder ${cwd} no longer exists`);

    const api: JobSupervisorApi = {
      awaitDebugger: async (url) => {
        this.inspectorUrl = url;
        changes.notify();
        if (await settlesWithin(this.#released.promise, DEBUGGER_LIMIT_S * 1000)) return;
        await this.cancel(`No debugger attached within ${DEBUGGER_LIMIT_S} s.`);
      },
    };
    const args = [programPath("job"), paths.folder, "--supervised", ...(debug ? ["--debug"] : [])];
    const output = [openSync(paths.stdout, "a", 0o600), openSync(paths.stderr, "a", 0o600)] as const;
    try {
      this.#child = new Child({ args, cwd, env, output, api }, reaper);
    } finally {
      output.forEach(closeSync);
    }

    const logWatch = setInterval(() => [paths.stdout, paths.stderr].forEach(capLog), LOG_WATCH_MS);
    this.ended = this.#child.exited.then(({ code, description }): JobEnding => {
      clearInterval(logWatch);
      this.#released.resolve();
      // A result can be large, and there is no need to read it only to learn that it is one.
      if (code === 0 && existsSync(paths.result)) return { state: "DONE", message: "" };
      const written = readEnding(paths, workspace.root);
      if (written) return written;
      if (this.#cancellation !== undefined) return { state: "CANCELLED", message: this.#cancellation };
      return { state: "FAILED", message: `its process ${description} before the function returned.` };
    });
  }

  get pid(): number | null {
    return this.#child.pid;
  }

  /** Lets a job that waits for its debugger begin. */
  release(): void {
    this.#released.resolve();
  }

  async cancel(why = ""): Promise<void> {
    this.#cancellation ??= why;
    this.#child.kill("SIGINT");
    await settlesWithin(this.ended, CANCEL_GRACE_MS);
    await this.kill();
  }

  async kill(): Promise<void> {
    this.#child.kill();
    await this.ended;
  }
}
