import { writeFileSync } from "node:fs";
import { deferred } from "../../../runtime/base/deferred";
import { encodeValue } from "../../../runtime/contracts/values/value-writer";
import type { JobWarning } from "../../../runtime/contracts/worker";
import type { RunnerLaunch, RunnerProcess } from "../../../runtime/server/jobs/runner-process";
import type { ProcessExit } from "../../../runtime/server/workers/child";

/**
 * How a job takes a warning. A `plain` job has no checkpoint(). A `checkpointing` job saves a checkpoint and leaves. The
 * checkpoint() of a `slow` job never finishes. A `busy` job never yields, so it neither answers nor heeds `SIGINT`.
 */
export type JobKind = "plain" | "checkpointing" | "slow" | "busy";

let lastPid = 0;

/** Stands in for a process of `job.js`, and leaves the same files in the job's folder. It runs until it is told to end. */
export class FakeRunner implements RunnerProcess {
  readonly pid = ++lastPid;
  readonly warnings: JobWarning[] = [];
  readonly signals: string[] = [];
  readonly #exit = deferred<ProcessExit>();
  readonly exited = this.#exit.promise;

  constructor(
    readonly launch: RunnerLaunch,
    private readonly kind: JobKind,
  ) {
    writeFileSync(launch.paths.stdout, "", { flag: "a" });
  }

  succeed() {
    writeFileSync(this.launch.paths.result, encodeValue({ ok: true, value: 1 }, "result"));
    this.exit(0);
  }

  /** As when the job has returned, and its process lives on. */
  holdResult() {
    writeFileSync(this.launch.paths.heldResult, encodeValue({ ok: true, value: 1 }, "result"));
    writeFileSync(this.launch.paths.returned, "");
  }

  fail(exitCode = 1) {
    writeFileSync(this.launch.paths.result, encodeValue({ ok: false, error: new Error("boom") }, "result"));
    this.exit(exitCode);
  }

  /** As when a stop signal has reached a listener of the job's, or one of its children. */
  noteSignal() {
    writeFileSync(this.launch.paths.interrupted, "");
  }

  saveCheckpoint() {
    writeFileSync(this.launch.paths.checkpoint, encodeValue({ args: [] }, "checkpoint"));
  }

  leaveToRunAgain() {
    writeFileSync(this.launch.paths.requeue, "");
    this.exit(0);
  }

  exit(code: number) {
    this.#exit.resolve({ code, signal: null, description: `exited with code ${code}` });
  }

  async warn(warning: JobWarning) {
    this.warnings.push(warning);
    if (this.kind === "busy") {
      await this.exited;
      throw new Error("The pipe has closed.");
    }
    if (this.kind === "checkpointing") {
      this.saveCheckpoint();
      this.leaveToRunAgain();
    }
    return this.kind !== "plain";
  }

  kill(signal: NodeJS.Signals = "SIGKILL") {
    this.signals.push(signal);
    if (signal === "SIGINT" && this.kind === "busy") return;
    this.#exit.resolve({ code: null, signal, description: `was killed by ${signal}` });
  }

  async closeInspector() {}
}
