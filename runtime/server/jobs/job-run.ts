import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Clock, Timer } from "../../base/clock";
import { deferred, settlesWithin } from "../../base/deferred";
import { isStopSignal } from "../../contracts/jobs/stop-signals";
import { targetName } from "../../contracts/target";
import type { JobWarning } from "../../contracts/worker";
import { type JobPaths, tryMark } from "../../storage/job-folder";
import { ATTACH_LIMIT_S, type Watch } from "../debug/watch";
import type { JobRecord } from "../store/records";
import type { ProcessExit } from "../workers/child";
import {
  addToLog,
  capLog,
  discardAttemptFiles,
  findWriteProblem,
  hasDeclined,
  NO_ACTIVITY,
  readActivity,
  readEnding,
  rescueResult,
} from "./job-files";
import { type AttemptOutcome, type Deadlines, deadlinesOf, type JobEnding } from "./requeue-policy";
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
  /** The names of the variables in `env` that come from the job's `envFile`, and whose values the runner is to mask. */
  readonly namesFromFile: readonly string[];
  /** The time that a cluster's own limit leaves the attempt. */
  readonly engineLimitMs?: number;
  readonly debugging?: JobDebugging | undefined;
  startRunner(launch: RunnerLaunch): RunnerProcess;
  onProgress(): void;
}

/** How long a cancelled job has to act on `SIGINT` before it is killed. */
const CANCEL_GRACE_MS = 1000;
const FOLDER_CHECK_MS = 400;
/** A runner ends itself within 20 s of the end of the job's function, unless the job's code blocks its event loop. */
const FINISHING_LIMIT_MS = 25_000;
/** A shutdown signals processes in turn, so a runner may be gone this long before its supervisor gets the signal. */
const SHUTDOWN_LAG_MS = 3000;

/**
 * One attempt of a job, from the start of its runner until that process has gone. It enforces the time limit, follows
 * the progress, and works out from the exit and the job's folder what happened. Whether the job runs again is not
 * decided here, but by `afterAttempt`.
 *
 * A shutdown may end a job in any way: it kills the runner, or the job's own listener exits, or the job throws because its
 * child has died. So a failure during a shutdown counts as a pre-emption. An attempt that a stop signal has reached waits
 * a moment for a shutdown to show itself, and keeps its own ending only if none does.
 */
export class JobRun {
  /** Never rejects. */
  readonly ended: Promise<AttemptOutcome>;
  activity = NO_ACTIVITY;

  readonly #runner: RunnerProcess;
  /** The message of the first cancellation, which may be empty. */
  #cancellation: string | undefined;
  /** The latest reason for which the attempt was asked or forced to leave. */
  #warning: JobWarning | undefined;
  /** The job's answer to a warning. A job that never yields to the event loop gives no answer. */
  #isCheckpointable: boolean | undefined;
  #wasKilledAfterWarning = false;
  /** For how long the folder has said that the job's function is over. Time in which this process stood still is left out. */
  #finishingMs = 0;
  #isShuttingDown = false;
  #hasExited = false;
  /** Resolves when there is a cancellation or a shutdown, either of which explains a stop signal. */
  readonly #signalExplained = deferred();

  /** Throws if the job cannot be started. */
  constructor(
    private readonly record: Pick<JobRecord, "id" | "code" | "options" | "attempt" | "debug">,
    private readonly paths: JobPaths,
    private readonly options: JobRunOptions,
  ) {
    // Time at a breakpoint is not the job's own, so a job that is being debugged has no limit.
    const deadlines = options.debugging ? undefined : deadlinesOf(record.options, options.engineLimitMs);
    this.#runner = this.#startRunner(deadlines);
    const timers = this.#startTimers(deadlines);
    this.ended = this.#runner.exited.then(async (exit) => {
      this.#hasExited = true;
      for (const timer of timers) timer.cancel();
      if (this.#wasKilledAfterWarning || this.#finishingMs > FINISHING_LIMIT_MS) rescueResult(paths, record.options);
      if (this.#wasInterrupted(exit)) {
        // If this process dies during the wait, the next one learns from the marker what has happened.
        tryMark(paths.interrupted);
        await settlesWithin(this.#signalExplained.promise, SHUTDOWN_LAG_MS, options.clock);
      }
      return this.#outcomeOf(exit);
    });
  }

  get pid(): number | null {
    return this.#runner.pid;
  }

  async cancel(message = ""): Promise<void> {
    this.#cancellation ??= message;
    this.#signalExplained.resolve();
    tryMark(this.paths.cancel);
    this.#runner.kill("SIGINT");
    await settlesWithin(this.ended, CANCEL_GRACE_MS, this.options.clock);
    if (!this.#hasExited && !this.#cancellation) {
      this.#cancellation = `It was killed, because it had not ended ${CANCEL_GRACE_MS / 1000} s after the interrupt.`;
      addToLog(this.paths, this.record.options, `The job was cancelled. ${this.#cancellation}`);
    }
    this.#runner.kill();
    await this.ended;
  }

  /** From now on, a failure of the attempt is put down to the shutdown. */
  expectShutdown(): void {
    this.#isShuttingDown = true;
    this.#signalExplained.resolve();
  }

  /** Ends the attempt, after the job has had up to `limitMs` to save a checkpoint or its result. */
  async preempt(limitMs: number): Promise<AttemptOutcome> {
    this.expectShutdown();
    const letCheckpoint = async (): Promise<void> => {
      await this.#warn("preemption", limitMs);
      if (this.#isCheckpointable !== false) await this.ended;
    };
    await settlesWithin(letCheckpoint(), limitMs, this.options.clock);
    if (!this.#hasExited) this.#killAfterWarning("preemption");
    return this.ended;
  }

  #startRunner(deadlines: Deadlines | undefined): RunnerProcess {
    const { record, paths } = this;
    const { clock, cwd, env, debugging, flags } = this.options;
    if (!existsSync(cwd)) throw new Error(`its working folder ${cwd} no longer exists`);
    discardAttemptFiles(paths);
    const limitFlags = deadlines ? [`--kill-at=${clock.epochMs() + deadlines.killMs}`] : [];
    const debugFlags = debugging ? ["--debug"] : [];
    const maskFlags = this.options.namesFromFile.map((name) => `--mask=${name}`);
    const allFlags = [...limitFlags, ...debugFlags, ...maskFlags, ...flags];
    return this.options.startRunner({
      args: [paths.folder, `--attempt=${record.attempt}`, "--supervised", ...allFlags],
      cwd,
      env,
      paths,
      stderrToStdout: Boolean(record.options.stderrToStdout),
      // Only a runner that was started with `--debug` asks for a debugger.
      supervisor: { awaitDebugger: (url) => this.#awaitDebugger(url, debugging as JobDebugging) },
    });
  }

  #startTimers(deadlines: Deadlines | undefined): Timer[] {
    const { clock } = this.options;
    const timers = [clock.every(FOLDER_CHECK_MS, () => this.#checkFolder())];
    if (!this.options.debugging) timers.push(clock.every(FOLDER_CHECK_MS, () => this.#limitFinishing()));
    if (deadlines) {
      timers.push(clock.after(deadlines.warnMs, () => void this.#warn("timeout")));
      timers.push(clock.after(deadlines.killMs, () => this.#killAfterWarning("timeout")));
    }
    return timers;
  }

  async #warn(warning: JobWarning, leftMs?: number): Promise<void> {
    this.#warning = warning;
    try {
      this.#isCheckpointable = await this.#runner.warn(warning, leftMs);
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
    const activity = readActivity(this.paths);
    if (isDeepStrictEqual(activity, this.activity)) return;
    this.activity = activity;
    this.options.onProgress();
  }

  #limitFinishing(): void {
    if (existsSync(this.paths.returned) || existsSync(this.paths.result)) this.#finishingMs += FOLDER_CHECK_MS;
    if (this.#finishingMs > FINISHING_LIMIT_MS) this.#runner.kill();
  }

  #wasInterrupted({ signal }: ProcessExit): boolean {
    // A runner that has only just started does not listen for the pre-emption signal yet.
    return isStopSignal(signal) || signal === "SIGUSR2" || existsSync(this.paths.interrupted);
  }

  #outcomeOf(exit: ProcessExit): AttemptOutcome {
    const ending = this.#endingOf(exit);
    if (ending) return { kind: "finished", ending };
    const isCheckpointable = this.#isCheckpointable;
    const isCutShort = this.#wasKilledAfterWarning && isCheckpointable !== false && !existsSync(this.paths.requeue);
    if (this.#warning === "timeout" && this.#hasHeededWarning()) {
      return { kind: "timeout", isCheckpointable, isCutShort };
    }
    // A runner that leaves without a warning from here was sent the pre-emption signal directly.
    return { kind: "preemption", isCutShort };
  }

  /** Whether the attempt has left in order to run again, or was made to. */
  #hasHeededWarning(): boolean {
    return this.#wasKilledAfterWarning || existsSync(this.paths.requeue);
  }

  /** How the job has ended, or `undefined` if only its attempt was cut short. The exit code decides nothing. */
  #endingOf(exit: ProcessExit): JobEnding | undefined {
    const { paths } = this;
    const written = readEnding(paths, this.options.root);
    const isDone = written?.state === "DONE";
    // The interrupt of a cancellation also reaches the job's children, whose end may make the job throw.
    if (this.#cancellation !== undefined) return isDone ? written : { state: "CANCELLED", message: this.#cancellation };
    if (this.#isShuttingDown && !hasDeclined(paths)) {
      // A job that returns because of the signal has only done a part of its work.
      return isDone && !existsSync(paths.interrupted) ? written : undefined;
    }
    if (written || this.#hasHeededWarning()) return written;
    return { state: "FAILED", message: this.#explainMissingResult(exit) };
  }

  #explainMissingResult({ signal, description }: ProcessExit): string {
    const problem = findWriteProblem(this.paths);
    if (problem !== undefined) {
      return `its process ${description}, and could store no result: ${problem}. Check the disk, and run the job again.`;
    }
    const when = existsSync(this.paths.returned)
      ? "after the function had returned, but before its result was stored"
      : "before the function returned";
    const hint = signal === "SIGKILL" || signal === "SIGABRT" ? " It may have run out of memory." : "";
    return `its process ${description} ${when}.${hint}`;
  }
}
