import { writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { deferred } from "../../base/deferred";
import { Scrubber } from "../../base/secrets";
import type { ClusterType } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import type { RunningJob } from "../../contracts/jobs/running-job";
import { formatTarget } from "../../contracts/target";
import type { HandleRef } from "../../contracts/values/handle-ref";
import { sendableThrown } from "../../contracts/values/thrown";
import { decodeValue } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { JobWarning } from "../../contracts/worker";
import { type Callable, callableOf, filesOf, homeClient, loadExport, perform } from "../../sdk/hosting";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import type { JobCheckpoint, JobOutcome, JobPaths, JobSubmission } from "../../storage/job-folder";
import { checkLease } from "../../storage/lock/lease";
import { brief } from "../../views/snapshot";
import { exportInBundle, readCheckpoint, writeCheckpoint } from "./checkpoints";
import { ProgressFile } from "./progress-file";
import { ReportMaker } from "./report-maker";
import { callOnScratch } from "./scratch-call";
import type { ThrowRecorder } from "./throw-recorder";

const revive = (ref: HandleRef): unknown => homeClient().handle(ref);

/**
 * Runs one attempt of the job in a folder, writes down how the attempt ended, and ends the process.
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
  #isLeaving = false;

  constructor(
    private readonly paths: JobPaths,
    private readonly submission: JobSubmission,
    attempt: number,
    cluster: ClusterType | undefined,
  ) {
    const progress = new ProgressFile(paths.progress);
    this.job = {
      id: submission.id,
      cluster: cluster ?? "local",
      isOnCluster: cluster !== undefined,
      array: submission.array,
      attempt,
      paths: filesOf(paths),
      progress: (latest) => progress.set(latest),
      saveCheckpoint: (given) => {
        const checkpoint = given ?? this.#ownCheckpoint();
        if (checkpoint !== null) this.#save(checkpoint);
      },
    };
  }

  /** `prepare` runs before any of the user's code, and gives the recorder or the reason why there is none. */
  start(prepare: (scrubber: Scrubber) => Promise<ThrowRecorder | string>): void {
    process.on("unhandledRejection", (error) => this.#fail(error));
    process.on("uncaughtException", (error) => this.#fail(error));
    process.on("beforeExit", () =>
      this.#fail(troupeError("JOB_UNCOMPLETED", "The job waits for a promise that nothing is left to settle.")),
    );
    const run = async (): Promise<void> => {
      this.#recorder = await prepare(this.#scrubber);
      const value = await this.#perform();
      this.#finish({ ok: true, value });
    };
    setImmediate(() => void run());
  }

  /** If the job has a `checkpoint()`, has the job save a checkpoint and leave. Says whether the job has one. */
  async warn(warning: JobWarning): Promise<boolean> {
    await this.#begun.promise;
    if (!this.#current?.callable.self.checkpoint) return false;
    if (!this.#isLeaving) {
      this.#isLeaving = true;
      // The answer goes out first, since the checkpoint may take until the process is killed.
      setImmediate(() => void this.#leave(warning));
    }
    return true;
  }

  /** Leaves in order to be run again, with a checkpoint if the job has one. */
  async preempt(): Promise<void> {
    const willCheckpoint = await this.warn("preemption");
    if (!willCheckpoint) this.#exitToRunAgain("preemption");
  }

  async #perform(): Promise<unknown> {
    const { paths, submission } = this;
    const { code, root, scratch } = submission;
    const call = readCheckpoint(paths, revive) ?? {
      args: decodeValue(Buffer.from(submission.args, "base64"), revive) as unknown[],
    };
    this.#encodedArgs = encodeValue(call.args, "args");
    const entry = await loadExport(paths.bundle, code);
    const name = formatTarget(call.target ?? code);
    if (scratch) return await callOnScratch(entry, name, [...call.args], scratch, revive);
    const callable = callableOf(call.target ? exportInBundle(call.target, root) : entry, name);
    if (callable.isInstance && "state" in call) callable.self.state = call.state;
    this.#current = { call, callable };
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
    writeCheckpoint(this.paths, checkpoint, this.#current?.call ?? { args: [] }, this.submission.root);
  }

  async #leave(warning: JobWarning): Promise<void> {
    // The job goes on during any `await`, and could change the state. So a checkpoint that is no promise is not awaited.
    const given = this.#ownCheckpoint();
    const checkpoint: unknown = given instanceof Promise ? await given : given;
    if (checkpoint === null) {
      const when = warning === "timeout" ? "at its time limit" : "when it was pre-empted";
      const error = troupeError("JOB_UNCOMPLETED", `its checkpoint() declined to go on ${when}, by returning null.`);
      return this.#finish({ ok: false, error, isTimeout: warning === "timeout" });
    }
    this.#save(checkpoint);
    this.#exitToRunAgain(warning);
  }

  #exitToRunAgain(warning: JobWarning): void {
    checkLease();
    writeFileSync(this.paths.requeue, warning);
    process.exit(0);
  }

  #fail(error: unknown): void {
    if (typeof this.#recorder !== "string") this.#recorder.stop();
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
    const withoutSecrets = this.#scrubber.scrub(text);
    console.error(Scrubber.of(process.env, { all: true }).scrub(withoutSecrets));
    this.#finish({ ok: false, error: sendable });
  }

  /** Printing an error and encoding it both read its getters, and a getter may throw in turn. */
  #describe(error: unknown): { text: string; sendable: unknown } {
    try {
      trimHostFrames(error);
      return { text: typeof error === "string" ? error : inspect(error), sendable: sendableThrown(error) };
    } catch {
      const text = brief(error, this.#scrubber, 2000);
      return { text, sendable: text };
    }
  }

  #finish(outcome: JobOutcome): never {
    const bytes = encodeValue(outcome, "result");
    if (outcome.ok && outcome.value !== undefined) {
      const text = brief(outcome.value, Scrubber.of(process.env, { all: true }));
      checkLease();
      writeFileSync(this.paths.brief, text, { mode: 0o600 });
    }
    // The result is written last, because a folder that has a result counts as that of a job that has ended.
    writeFileAtomicSync(this.paths.result, bytes);
    return process.exit(outcome.ok ? 0 : 1);
  }
}
