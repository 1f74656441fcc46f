import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { deferred } from "../../base/deferred";
import { Scrubber } from "../../base/secrets";
import type { ClusterType } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import type { RunningJob } from "../../contracts/jobs/running-job";
import { formatTarget } from "../../contracts/target";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { STORAGE_LIMIT } from "../../contracts/values/size-limits";
import { sendableThrown } from "../../contracts/values/thrown";
import { decodeValue } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { JobWarning } from "../../contracts/worker";
import { type Callable, callableOf, filesOf, loadExport, perform } from "../../sdk/hosting";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { type JobCheckpoint, type JobPaths, type JobSubmission, tryMark } from "../../storage/job-folder";
import { dotenvVariables, isExistingPath, maskSecrets } from "../../storage/known-secrets";
import { brief } from "../../views/snapshot";
import { AttemptRecords } from "./attempt-records";
import { CheckpointRequests } from "./checkpoint-requests";
import { exportInBundle, readCheckpoint, writeCheckpoint } from "./checkpoints";
import { finishAfterFailure, Finishing, warningOnExit } from "./finishing";
import { Interruptions } from "./interruptions";
import { SubmittedValues } from "./job-values";
import { holdResult, writeFailure, writeResult } from "./outcome-files";
import { controlExit } from "./process-hooks";
import { ReportMaker } from "./report-maker";
import { callOnScratch } from "./scratch-call";
import type { ThrowRecorder } from "./throw-recorder";

/** A shutdown signals processes in turn, so a job may throw at its child's end just before its own signal comes. */
const SIGNAL_LAG_MS = 250;
/** A pre-emption signal does not say how much time is left. */
const NOTICE_AFTER_SIGNAL_MS = 5000;

export interface AttemptSettings {
  readonly attempt: number;
  readonly cluster: ClusterType | undefined;
  readonly isSupervised: boolean;
  /** When the supervisor kills the attempt, in milliseconds since the epoch. */
  readonly killAtMs: number;
  /** The variables that come from the job's `envFile`, any of which may be a secret. */
  readonly namesFromFile: readonly string[];
}

type Phase =
  | { readonly kind: "running" }
  /** The function has returned, and the process lives on for the work that is still pending. */
  | { readonly kind: "finishing" }
  | { readonly kind: "done" }
  | { readonly kind: "failed" };

/**
 * Runs one attempt of the job in a folder, writes down how the attempt ended, and ends the process.
 *
 * A result is held back until the process exits, when the job's files are whole. A failure is stored at once, and nothing
 * undoes it. The exit code follows from what was stored, whatever the job's exit hooks do.
 *
 * There is no `catch` around the job, here or in anything that calls the job's code. That is how a debugger can tell at
 * a throw that nothing will handle it, and stop there. A failure arrives as an unhandled rejection or exception instead.
 */
export class JobRunner {
  /** What the job's own code sees of its attempt, through `JobEnvironment`. */
  readonly job: RunningJob;

  readonly #scrubber = Scrubber.of(process.env);
  /** Resolves when the job's code is loaded, which is when it is known whether the job has a `checkpoint()`. */
  readonly #begun = deferred();
  /** The recorder, or the reason why there is none. */
  #recorder: ThrowRecorder | string = "the job's code had not begun";
  /** A copy of this attempt's arguments for the failure report, made before the job could change them. */
  #encodedArgs: Uint8Array | undefined;
  #current: { readonly call: JobCheckpoint; readonly callable: Callable } | undefined;
  readonly #records: AttemptRecords;
  readonly #values: SubmittedValues;
  readonly #interruptions: Interruptions;
  readonly #finishing = new Finishing();
  #phase: Phase = { kind: "running" };
  readonly #checkpointRequests = new CheckpointRequests({
    isRunning: () => this.#isRunning(),
    take: () => this.#ownCheckpoint(),
    save: (checkpoint) => this.#save(checkpoint),
    decline: (warning) => this.#decline(warning),
  });

  constructor(
    private readonly paths: JobPaths,
    private readonly submission: JobSubmission,
    private readonly settings: AttemptSettings,
  ) {
    const { attempt, cluster, isSupervised } = settings;
    for (const name of [...settings.namesFromFile, ...(submission.maskedVariables ?? [])]) {
      const value = process.env[name] ?? "";
      if (!isExistingPath(value)) this.#scrubber.addVariable(name, value, { all: true });
    }
    this.#values = new SubmittedValues(paths, submission);
    this.#interruptions = new Interruptions(paths);
    if (isSupervised && process.platform !== "win32") this.#interruptions.watch();
    this.#finishing.watch();
    this.#finishing.fitWithin(settings.killAtMs - Date.now());
    this.#records = new AttemptRecords(paths, attempt, this.#values.revive);
    this.job = {
      id: submission.id,
      cluster: cluster ?? "local",
      isOnCluster: cluster !== undefined,
      array: submission.array,
      attempt,
      paths: filesOf(paths),
      progress: (latest) => this.#records.setProgress(latest),
      logMetrics: (values) => this.#records.logMetrics(values),
      step: (name, work) => this.#records.step(name, work),
      saveCheckpoint: (given) => {
        const checkpoint = given ?? this.#ownCheckpoint();
        if (checkpoint === null) return;
        this.#records.beforeOwnCheckpoint();
        this.#save(checkpoint);
      },
    };
  }

  /** `prepare` runs before any of the user's code, and gives the recorder or the reason why there is none. */
  start(prepare: (scrubber: Scrubber) => Promise<ThrowRecorder | string>): void {
    process.on("unhandledRejection", (error) => this.#fail(error));
    process.on("uncaughtException", (error) => this.#fail(error));
    let hasRunDry = false;
    process.on("beforeExit", () => {
      hasRunDry = true;
      if (this.#phase.kind !== "running") return;
      this.#fail(troupeError("JOB_UNCOMPLETED", "The job waits for a promise that nothing is left to settle."));
    });
    controlExit({
      onExit: (code) => {
        this.#records.flush();
        if (this.#phase.kind !== "finishing") return;
        if (hasRunDry) this.#storeResult(this.#finishing.warningOnRunningDry());
        else if (code === 0) this.#storeResult(warningOnExit());
        else this.#fail(troupeError("JOB_UNCOMPLETED", `The job called process.exit(${code}) after it had returned.`));
      },
      onListenerError: (error) => this.#fail(error),
      exitCode: (asked) => this.#exitCode(asked),
    });
    const run = async (): Promise<void> => {
      this.#recorder = await prepare(this.#scrubber);
      await this.#finish(await this.#perform());
    };
    setImmediate(() => void run());
  }

  /**
   * Has the job save a checkpoint and leave, if it has a `checkpoint()`. A job that has returned stores its result within
   * `leftMs`. Says whether the process may end by itself.
   */
  async warn(warning: JobWarning, leftMs = Infinity): Promise<boolean> {
    this.#finishing.fitWithin(leftMs);
    await this.#begun.promise;
    if (this.#phase.kind !== "running") return true;
    if (!this.#current?.callable.self.checkpoint) return this.#interruptions.isJobHandlingSignal;
    // The answer goes out first, since the checkpoint may take until the process is killed.
    setImmediate(() => this.#checkpointRequests.add(warning, () => this.#exitToRunAgain()));
    return true;
  }

  /** Leaves in order to be run again, with a checkpoint if the job has one. */
  async preempt(): Promise<void> {
    const willLeave = await this.warn("preemption", NOTICE_AFTER_SIGNAL_MS);
    if (!willLeave) this.#exitToRunAgain();
  }

  async #perform(): Promise<unknown> {
    const { paths, submission } = this;
    const { code, root, scratch } = submission;
    const { revive, refOf, resultOf } = this.#values;
    const call = readCheckpoint(paths, revive) ?? { args: decodeArguments(submission.args, revive, resultOf) };
    this.#encodedArgs = encodeValue(call.args, "args", STORAGE_LIMIT, refOf);
    if (scratch) return await callOnScratch(paths.bundle, code, [...call.args], scratch, revive);
    const entry = await loadExport(paths.bundle, code);
    const name = formatTarget(call.target ?? code);
    const callable = callableOf(call.target ? exportInBundle(call.target, root) : entry, name);
    if (callable.isInstance && "state" in call) callable.self.state = call.state;
    this.#current = { call, callable };
    this.#records.isCheckpointable = callable.self.checkpoint !== undefined;
    if (callable.self.checkpoint && this.settings.isSupervised) {
      this.#interruptions.saveOnSignal((leave) => this.#checkpointRequests.add("preemption", leave));
    }
    this.#begun.resolve();
    return await perform(callable, call.args);
  }

  #ownCheckpoint(): unknown {
    const { call, callable } = this.#current ?? {};
    if (call && callable?.self.checkpoint) return callable.self.checkpoint(...call.args);
    throw troupeError(
      "INVALID_ARGUMENT",
      "This job has no checkpoint() of its own. Pass one, as in saveCheckpoint({ args: [step] }).",
    );
  }

  #save(checkpoint: unknown): void {
    const current = this.#current?.call ?? { args: [] };
    writeCheckpoint(this.paths, checkpoint, current, this.submission.root, this.#values);
  }

  #isRunning(): boolean {
    return this.#phase.kind === "running";
  }

  #decline(warning: JobWarning): void {
    const when = warning === "timeout" ? "at its time limit" : "when it was pre-empted";
    const error = troupeError("JOB_UNCOMPLETED", `its checkpoint() declined to go on ${when}, by returning null.`);
    this.#enter({ kind: "failed" });
    writeFailure(this.paths, { ok: false, error, hasDeclined: true, isTimeout: warning === "timeout" });
    process.exit();
  }

  #exitToRunAgain(): void {
    tryMark(this.paths.requeue);
    process.exit(0);
  }

  /** Moves on to a phase in which the job's function is over. */
  #enter(phase: Phase): void {
    this.#phase = phase;
    this.#interruptions.stopSaving();
    this.#begun.resolve();
  }

  /** Lets the process exit by itself once the job's pending work is done, and ends it if that takes too long. */
  async #finish(value: unknown): Promise<void> {
    if (!this.#isRunning()) return;
    holdResult(this.paths, value);
    this.#enter({ kind: "finishing" });
    this.#interruptions.noteReturn();
    const warning = await this.#finishing.wait();
    if (this.#phase.kind !== "finishing") return;
    this.#storeResult(warning);
    process.exit();
  }

  #storeResult(aboutPendingWork: string): void {
    if (this.#phase.kind !== "finishing") return;
    this.#interruptions.noteSuccess();
    const warning = [aboutPendingWork, this.#interruptions.warning].filter(Boolean).join(" ");
    this.#printWarning(warning);
    writeResult(this.paths, warning);
    this.#enter({ kind: "done" });
  }

  #printWarning(warning: string): void {
    if (warning) console.error(`[troupe] Warning about job ${this.submission.id}: ${warning}`);
  }

  #exitCode(asked: number): number {
    if (this.#phase.kind === "done") return 0;
    // A supervisor goes by the folder, and quotes the code with which the job has left.
    if (this.#isRunning() && this.settings.isSupervised) return asked;
    // The system keeps only the lowest byte of a code.
    return this.#isRunning() && asked % 256 !== 0 ? asked : 1;
  }

  #fail(error: unknown): void {
    // What the job's other tasks throw from here on is most likely a consequence of the first failure.
    if (this.#phase.kind === "failed") return;
    this.#enter({ kind: "failed" });
    void this.#exitAfterFailure();
    if (typeof this.#recorder !== "string") this.#recorder.stop();
    this.#learnLoadedSecrets();
    try {
      const { id, code } = this.submission;
      const args = this.#encodedArgs ? (decodeValue(this.#encodedArgs) as unknown[]) : [];
      const maker = new ReportMaker(this.paths.bundle, this.#scrubber, this.#recorder);
      const report = maker.json({
        id,
        target: formatTarget(code),
        error,
        args,
        method: this.#current?.callable.method,
      });
      writeFileAtomicSync(this.paths.report, report);
    } catch (cause) {
      console.error("[troupe] The failure report could not be made:", cause);
    }
    const { text, sendable } = this.#describe(error);
    console.error(maskSecrets(this.#scrubber.scrub(text)));
    writeFailure(this.paths, { ok: false, error: sendable });
  }

  /**
   * The job may have loaded more variables since it began. Any value of a dotenv file may be a secret. The rest of the
   * environment is masked by name, so that the report's values stay readable.
   */
  #learnLoadedSecrets(): void {
    for (const [name, value = ""] of Object.entries(process.env)) this.#scrubber.addVariable(name, value);
    for (const [name, value = ""] of dotenvVariables(this.submission.root).flatMap((each) => Object.entries(each))) {
      if (!isExistingPath(value)) this.#scrubber.addVariable(name, value, { all: true });
    }
  }

  async #exitAfterFailure(): Promise<void> {
    // Signals are delivered once in each turn of the event loop, and this turn may be past that point.
    await nextTurn();
    await nextTurn();
    if (this.#interruptions.hasChildJustEnded) await sleep(SIGNAL_LAG_MS);
    this.#printWarning(await finishAfterFailure());
    process.exit();
  }

  /** Printing an error and encoding it both read its getters, and a getter may throw in turn. */
  #describe(error: unknown): { text: string; sendable: unknown } {
    try {
      trimHostFrames(error);
      if (this.settings.isSupervised) this.#interruptions.noteFailure(error);
      return { text: typeof error === "string" ? error : inspect(error), sendable: sendableThrown(error) };
    } catch {
      const text = brief(error, this.#scrubber, 2000);
      return { text, sendable: text };
    }
  }
}
