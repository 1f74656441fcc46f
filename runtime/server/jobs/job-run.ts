import { closeSync, existsSync, openSync, rmSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { ignore, settlesWithin } from "../../base/deferred";
import type { JobProgress } from "../../contracts/jobs/status";
import { programPath } from "../../contracts/programs";
import { targetName } from "../../contracts/target";
import type { JobSupervisorApi, JobWarning } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import type { JobPaths } from "../../storage/job-folder";
import { ATTACH_LIMIT_S, type Watch } from "../debug/watch";
import type { JobRecord } from "../store/records";
import { Child, type Exit } from "../workers/child";
import type { Reaper } from "../workers/reaper";
import { capLog, type JobEnding, readEnding, readProgress } from "./job-files";
import type { SpareRunner, Surroundings } from "./local/runner-launcher";
import { deadlinesOf, refusalAfterTimeout } from "./requeue-policy";

/** Either the job's end, or why it is to run again. */
export type AttemptEnding = JobEnding | { readonly requeue: JobWarning };

/** The debugger that a job is to wait for. */
export interface JobDebugging {
  readonly watch: Watch;
  readonly stopCondition?: string | undefined;
}

/** What an attempt gets from the runtime or, on a cluster, from its keeper. */
export interface RunSetting extends Surroundings {
  readonly root: string;
  readonly reaper: Reaper;
  readonly spare?: SpareRunner;
  /** Further arguments for the runner. */
  readonly flags?: readonly string[];
  /** An engine's own time limit. */
  readonly mostMs?: number;
  readonly debugging?: JobDebugging | undefined;
  onProgress(): void;
}

const CANCEL_GRACE_MS = 1000;
const LOOK_MS = 400;

/** One process that runs one attempt of a job. */
export class JobRun {
  readonly ended: Promise<AttemptEnding>;
  progress: JobProgress | null = null;

  readonly #child: Child;
  readonly #peer: Peer;
  #cancellation: string | undefined;
  #warning: JobWarning | undefined;
  #isCheckpointable: boolean | undefined;
  #wasKilledAfterWarning = false;

  /** Throws if the job cannot be started. */
  constructor(
    private readonly record: Pick<JobRecord, "id" | "code" | "options" | "attempt" | "timeouts" | "debug">,
    private readonly paths: JobPaths,
    private readonly setting: RunSetting,
  ) {
    const { cwd, debugging, flags = [] } = setting;
    const { options } = record;
    if (!existsSync(cwd)) throw new Error(`its working folder ${cwd} no longer exists`);
    rmSync(paths.requeue, { force: true });

    const api: JobSupervisorApi = { awaitDebugger: (url) => this.#awaitDebugger(url, debugging as JobDebugging) };
    const args = [
      paths.folder,
      `--attempt=${record.attempt}`,
      "--supervised",
      ...(debugging ? ["--debug"] : []),
      ...flags,
    ];
    const hasFreshLogs = !options.stderrToStdout && !existsSync(paths.stdout);
    this.#child = (hasFreshLogs ? setting.spare?.take(args, setting, paths) : undefined) ?? this.#spawn(args);
    this.#peer = new Peer({ stream: this.#child.pipe }, { onCall: answerFrom(api) });

    // Time at a breakpoint is not the job's own, so one that is being debugged has no limit.
    const deadlines = debugging ? undefined : deadlinesOf(options, setting.mostMs);
    const timers = [
      setInterval(() => this.#look(), LOOK_MS),
      deadlines && setTimeout(() => void this.#warn("timeout"), deadlines.warnMs),
      deadlines && setTimeout(() => this.#killAfterWarning("timeout"), deadlines.killMs),
    ];
    this.ended = this.#child.exited.then((exit) => {
      timers.forEach(clearTimeout);
      return this.#endingOf(exit);
    });
  }

  get pid(): number | null {
    return this.#child.pid;
  }

  async cancel(why = ""): Promise<void> {
    this.#cancellation ??= why;
    this.#child.kill("SIGINT");
    await settlesWithin(this.ended, CANCEL_GRACE_MS);
    this.#child.kill();
    await this.ended;
  }

  /** Ends the attempt, after it has had up to this long to save a checkpoint. */
  async preempt(limitMs: number): Promise<void> {
    const leave = async (): Promise<unknown> => {
      await this.#warn("preemption");
      return this.#isCheckpointable && this.ended;
    };
    await settlesWithin(leave(), limitMs);
    this.#killAfterWarning("preemption");
    await this.ended;
  }

  #spawn(args: readonly string[]): Child {
    const { cwd, env, reaper } = this.setting;
    const { stdout, stderr } = this.paths;
    const output = [
      openSync(stdout, "a", 0o600),
      openSync(this.record.options.stderrToStdout ? stdout : stderr, "a", 0o600),
    ] as const;
    try {
      return new Child({ args: [programPath("job"), ...args], cwd, env, output }, reaper);
    } finally {
      output.forEach(closeSync);
    }
  }

  async #warn(warning: JobWarning): Promise<void> {
    this.#warning = warning;
    await this.#peer.request("warn", warning).then((answer) => (this.#isCheckpointable = answer as boolean), ignore);
  }

  #killAfterWarning(warning: JobWarning): void {
    this.#warning = warning;
    this.#wasKilledAfterWarning = true;
    this.#child.kill();
  }

  async #awaitDebugger(url: string, { watch, stopCondition }: JobDebugging): Promise<void> {
    const { id, code, debug } = this.record;
    // Ending the session ends a job that was run for its sake, as it would a program that the debugger had launched.
    const cancel = (why?: string): void => void (debug && this.cancel(why));
    watch.ended.addEventListener("abort", () => cancel());
    const isAttached = await watch.attach({
      target: {
        pid: this.pid as number,
        title: `${id} ${targetName(code)}`,
        bundles: this.paths.bundle,
        job: { id, stopCondition },
      },
      exited: this.#child.exited,
      open: () => Promise.resolve(url),
      close: () => this.#peer.request("closeInspector"),
    });
    if (isAttached) return;
    if (debug) await this.cancel(watch.ended.aborted ? "" : `No debugger attached within ${ATTACH_LIMIT_S} s.`);
    else await this.#peer.request("closeInspector");
  }

  #look(): void {
    [this.paths.stdout, this.paths.stderr].forEach(capLog);
    const progress = readProgress(this.paths);
    if (isDeepStrictEqual(progress, this.progress)) return;
    this.progress = progress;
    this.setting.onProgress();
  }

  #endingOf({ code, signal, description }: Exit): AttemptEnding {
    const { paths, record } = this;
    // A result can be large, and there is no need to read it only to learn that it is one.
    if (code === 0 && existsSync(paths.result)) return { state: "DONE", message: "" };
    const written = readEnding(paths, this.setting.root);
    // The interrupt of a cancellation also reaches the job's children, whose end may make it throw.
    if (this.#cancellation !== undefined && written?.state !== "DONE") {
      return { state: "CANCELLED", message: this.#cancellation };
    }
    if (written) return written;
    if (!this.#wasKilledAfterWarning && !existsSync(paths.requeue)) {
      const hint = signal === "SIGKILL" || signal === "SIGABRT" ? " It may have run out of memory." : "";
      return { state: "FAILED", message: `its process ${description} before the function returned.${hint}` };
    }
    if (this.#warning !== "timeout") return { requeue: "preemption" };
    const timedOut = {
      timeouts: record.timeouts,
      hasCheckpoint: existsSync(paths.checkpoint),
      isCheckpointable: this.#isCheckpointable,
    };
    const refusal = refusalAfterTimeout(timedOut, record.options);
    return refusal === undefined ? { requeue: "timeout" } : { state: "TIMEOUT", message: refusal };
  }
}
