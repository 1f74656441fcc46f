import { existsSync, rmSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Clock, Timer } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import type { JobProgress } from "../../contracts/jobs/status";
import { targetName } from "../../contracts/target";
import type { JobWarning } from "../../contracts/worker";
import type { JobPaths } from "../../storage/job-folder";
import { ATTACH_LIMIT_S, type Watch } from "../debug/watch";
import type { JobRecord } from "../store/records";
import type { ProcessExit } from "../workers/child";
import { capLog, readEnding, readProgress } from "./job-files";
import { type AttemptOutcome, deadlinesOf, type JobEnding } from "./requeue-policy";
import type { RunnerEnvironment, RunnerLaunch, RunnerProcess } from "./runner-process";

/** The debugger that a job is to wait for. */
export interface JobDebugging {
  readonly watch: Watch;
  /** An expression in `error`. The debugger stops at a caught throw for which the expression is true. */
  readonly stopCondition?: string | undefined;
}

/** What an attempt gets from the local queue or, on a cluster, from the job's supervisor. */
export interface JobRunOptions extends RunnerEnvironment {
  readonly clock: Clock;
  /** The workspace's folder, which the paths in messages are relative to. */
  readonly root: string;
  /** Further arguments for the runner. */
  readonly flags: readonly string[];
  /** The time that a cluster's own limit leaves the attempt. */
  readonly engineLimitMs?: number;
  readonly debugging?: JobDebugging | undefined;
  startRunner(launch: RunnerLaunch): RunnerProcess;
  onProgress(): void;
}

/** How long a cancelled job has to act on `SIGINT` before it is killed. */
const CANCEL_GRACE_MS = 1000;
const FOLDER_CHECK_MS = 400;

/**
 * One attempt of a job, from the start of its runner until that process has gone. It enforces the time limit, follows
 * the progress, and works out from the exit and the job's folder what happened. Whether the job runs again is not
 * decided here, but by `afterAttempt`.
 */
export class JobRun {
  /** Never rejects. */
  readonly ended: Promise<AttemptOutcome>;
  progress: JobProgress | null = null;

  readonly #runner: RunnerProcess;
  /** The message of the first cancellation, which may be empty. */
  #cancellation: string | undefined;
  /** The latest reason for which the attempt was asked or forced to leave. */
  #warning: JobWarning | undefined;
  /** The job's answer to a warning. A job that never yields to the event loop gives no answer. */
  #isCheckpointable: boolean | undefined;
  #wasKilledAfterWarning = false;

  /** Throws if the job cannot be started. */
  constructor(
    private readonly record: Pick<JobRecord, "id" | "code" | "options" | "attempt" | "debug">,
    private readonly paths: JobPaths,
    private readonly options: JobRunOptions,
  ) {
    this.#runner = this.#startRunner();
    const timers = this.#startTimers();
    this.ended = this.#runner.exited.then((exit) => {
      for (const timer of timers) timer.cancel();
      return this.#outcomeOf(exit);
    });
  }

  get pid(): number | null {
    return this.#runner.pid;
  }

  async cancel(message = ""): Promise<void> {
    this.#cancellation ??= message;
    this.#runner.kill("SIGINT");
    await settlesWithin(this.ended, CANCEL_GRACE_MS, this.options.clock);
    this.#runner.kill();
    await this.ended;
  }

  /** Ends the attempt, after the job has had up to `limitMs` to save a checkpoint. */
  async preempt(limitMs: number): Promise<void> {
    const letCheckpoint = async (): Promise<void> => {
      await this.#warn("preemption");
      if (this.#isCheckpointable) await this.ended;
    };
    await settlesWithin(letCheckpoint(), limitMs, this.options.clock);
    this.#killAfterWarning("preemption");
    await this.ended;
  }

  #startRunner(): RunnerProcess {
    const { record, paths } = this;
    const { cwd, env, debugging, flags } = this.options;
    if (!existsSync(cwd)) throw new Error(`its working folder ${cwd} no longer exists`);
    // The marker of an earlier attempt would make a crash of this attempt look like a wish to run again.
    rmSync(paths.requeue, { force: true });
    const debugFlags = debugging ? ["--debug"] : [];
    return this.options.startRunner({
      args: [paths.folder, `--attempt=${record.attempt}`, "--supervised", ...debugFlags, ...flags],
      cwd,
      env,
      paths,
      stderrToStdout: Boolean(record.options.stderrToStdout),
      // Only a runner that was started with `--debug` asks for a debugger.
      supervisor: { awaitDebugger: (url) => this.#awaitDebugger(url, debugging as JobDebugging) },
    });
  }

  #startTimers(): Timer[] {
    const { clock, debugging, engineLimitMs } = this.options;
    const timers = [clock.every(FOLDER_CHECK_MS, () => this.#checkFolder())];
    // Time at a breakpoint is not the job's own, so a job that is being debugged has no limit.
    const deadlines = debugging ? undefined : deadlinesOf(this.record.options, engineLimitMs);
    if (deadlines) {
      timers.push(clock.after(deadlines.warnMs, () => void this.#warn("timeout")));
      timers.push(clock.after(deadlines.killMs, () => this.#killAfterWarning("timeout")));
    }
    return timers;
  }

  async #warn(warning: JobWarning): Promise<void> {
    this.#warning = warning;
    try {
      this.#isCheckpointable = await this.#runner.warn(warning);
    } catch {
      // The runner has gone without an answer, and its exit tells the rest.
    }
  }

  #killAfterWarning(warning: JobWarning): void {
    this.#warning = warning;
    this.#wasKilledAfterWarning = true;
    this.#runner.kill();
  }

  async #awaitDebugger(url: string, { watch, stopCondition }: JobDebugging): Promise<void> {
    const { id, code, debug: isDebugRun } = this.record;
    // Ending the session ends a job that was run for the debugger's sake, like any program that a debugger has launched.
    if (isDebugRun) watch.ended.addEventListener("abort", () => void this.cancel());
    const isAttached = await watch.attach({
      target: {
        pid: this.pid as number,
        title: `${id} ${targetName(code)}`,
        bundles: this.paths.bundle,
        job: { id, stopCondition },
      },
      exited: this.#runner.exited,
      open: () => Promise.resolve(url),
      close: () => this.#runner.closeInspector(),
    });
    if (isAttached) return;
    if (isDebugRun) await this.cancel(watch.ended.aborted ? "" : `No debugger attached within ${ATTACH_LIMIT_S} s.`);
    else await this.#runner.closeInspector();
  }

  #checkFolder(): void {
    capLog(this.paths.stdout);
    capLog(this.paths.stderr);
    const progress = readProgress(this.paths);
    if (isDeepStrictEqual(progress, this.progress)) return;
    this.progress = progress;
    this.options.onProgress();
  }

  #outcomeOf(exit: ProcessExit): AttemptOutcome {
    const ending = this.#endingOf(exit);
    if (ending) return { kind: "finished", ending };
    if (this.#warning === "timeout") return { kind: "timeout", isCheckpointable: this.#isCheckpointable };
    // A runner that leaves without a warning from here was sent the pre-emption signal directly.
    return { kind: "preemption" };
  }

  /** How the job has ended, or `undefined` if only its attempt was cut short. */
  #endingOf({ code, signal, description }: ProcessExit): JobEnding | undefined {
    const { paths } = this;
    // A result can be large, and the exit code says that the job succeeded without the result being read.
    if (code === 0 && existsSync(paths.result)) return { state: "DONE", message: "" };
    const written = readEnding(paths, this.options.root);
    // The interrupt of a cancellation also reaches the job's children, whose end may make the job throw.
    if (this.#cancellation !== undefined && written?.state !== "DONE") {
      return { state: "CANCELLED", message: this.#cancellation };
    }
    if (written) return written;
    if (this.#wasKilledAfterWarning || existsSync(paths.requeue)) return undefined;
    const hint = signal === "SIGKILL" || signal === "SIGABRT" ? " It may have run out of memory." : "";
    return { state: "FAILED", message: `its process ${description} before the function returned.${hint}` };
  }
}
