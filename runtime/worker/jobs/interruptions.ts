import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { existsSync, rmSync } from "node:fs";
import { ignore } from "../../base/deferred";
import { diedOfStopSignal, STOP_SIGNALS } from "../../contracts/jobs/stop-signals";
import { type JobPaths, tryMark } from "../../storage/job-folder";
import { observeKills, observeStopSignals } from "./process-hooks";

/** A job that lives on for this long after a signal was not interrupted by it. */
const MARKER_LIFE_MS = 30_000;
/** A failure this soon after the end of a child process may be due to that end. */
const CHILD_RECENT_MS = 1000;

/** Saves a checkpoint if the job can, and then calls `leave`. Without `leave`, the job goes on. */
type SaveCheckpoint = (leave?: () => void) => void;

/**
 * Notices when a stop signal reaches the runner or one of the job's child processes.
 *
 * A runner cannot tell a shutdown from a signal that was meant for it alone. So it only saves what it can, leaves the
 * marker `interrupted`, and lets the signal take its course. The supervisor decides whether the job runs again.
 */
export class Interruptions {
  /** Names a child process that a stop signal has ended when the job could no longer see to that. Otherwise empty. */
  warning = "";

  /** The living children that the job has not signalled itself. */
  readonly #children = new Set<ChildProcess>();
  #wasSignalled = false;
  #hasReturned = false;
  #hasReturnedAfterSignal = false;
  #saveCheckpoint: SaveCheckpoint | undefined;
  #markerExpiry: NodeJS.Timeout | undefined;
  #childEndedAtMs = -Infinity;
  #isJobHandlingSignal = false;

  constructor(private readonly paths: JobPaths) {}

  /** Whether a listener of the job's own has lately been given a stop signal, and may be winding the job up. */
  get isJobHandlingSignal(): boolean {
    return this.#isJobHandlingSignal;
  }

  get hasChildJustEnded(): boolean {
    return performance.now() - this.#childEndedAtMs < CHILD_RECENT_MS;
  }

  /** Must be called before anything listens for a signal. */
  watch(): void {
    observeStopSignals((signal) => this.#onSignal(signal));
    // This also tells of the children that were run synchronously, which the channel below leaves out.
    process.on("SIGCHLD", () => {
      this.#childEndedAtMs = performance.now();
    });
    subscribe("child_process", (message) => {
      const child = (message as { process: ChildProcess }).process;
      this.#children.add(child);
      // A child that could not be started has no `exit` event.
      child.once("close", () => this.#children.delete(child));
      child.once("exit", () => this.#onChildExit(child));
    });
    observeKills((pid) => {
      for (const child of this.#children) {
        if (child.pid === pid) this.#children.delete(child);
      }
    });
  }

  /** From now on, a stop signal ends the process only once `save` has had its turn. */
  saveOnSignal(save: SaveCheckpoint): void {
    this.#saveCheckpoint = save;
    for (const signal of STOP_SIGNALS) process.on(signal, holdSignal);
  }

  /** For a job that has returned or thrown, and so has nothing left to save. */
  stopSaving(): void {
    this.#saveCheckpoint = undefined;
  }

  noteReturn(): void {
    this.#hasReturned = true;
    this.#hasReturnedAfterSignal = this.#wasSignalled;
  }

  /** A job that succeeds was interrupted only if it got a signal itself, which came before its work was over. */
  noteSuccess(): void {
    const wasInterrupted = this.#hasReturnedAfterSignal || (this.#wasSignalled && this.warning !== "");
    if (this.#markerExpiry && !wasInterrupted) rmSync(this.paths.interrupted, { force: true });
  }

  /** Looks at what the job has thrown, because `execSync` and its kin tell only there how their child ended. */
  noteFailure(error: unknown): void {
    const { status, signal, code, killed } = Object(error) as Record<string, unknown>;
    const wasKilledByJob = killed === true || code === "ETIMEDOUT";
    if (!wasKilledByJob && diedOfStopSignal({ status, signal })) this.#mark();
  }

  #onChildExit(child: ChildProcess): void {
    const { exitCode: status, signalCode: signal } = child;
    const wasKilledByJob = !this.#children.delete(child) || child.killed;
    if (wasKilledByJob || !diedOfStopSignal({ status, signal })) return;
    this.#mark();
    // Any program may exit with a shell's code for a signal, so such a code matters only if the job then fails.
    if (!signal) return;
    if (this.#hasReturned) {
      this.warning = `Its child process ${child.spawnfile} was ended by ${signal} after the job had returned, and may not have finished its work.`;
    }
    // The job has not heard of the child's end yet. Once it has thrown, its state is no longer fit to be saved.
    if (!existsSync(this.paths.cancel)) this.#saveCheckpoint?.();
  }

  #onSignal(signal: NodeJS.Signals): void {
    this.#wasSignalled = true;
    this.#mark();
    const others = process.listeners(signal).filter((listener) => listener !== holdSignal);
    // On a cluster, the runner itself listens with `ignore`.
    this.#isJobHandlingSignal ||= others.some((listener) => listener !== ignore);
    const save = existsSync(this.paths.cancel) ? undefined : this.#saveCheckpoint;
    if (others.length > 0) {
      // Some libraries end the process only if theirs is the one listener.
      process.off(signal, holdSignal);
      save?.();
      return;
    }
    const die = (): void => {
      process.off(signal, holdSignal);
      process.kill(process.pid, signal);
    };
    if (save) save(die);
    else die();
  }

  #mark(): void {
    tryMark(this.paths.interrupted);
    clearTimeout(this.#markerExpiry);
    this.#markerExpiry = setTimeout(() => {
      this.#wasSignalled = false;
      this.#isJobHandlingSignal = false;
      rmSync(this.paths.interrupted, { force: true });
    }, MARKER_LIFE_MS).unref();
  }
}

function holdSignal(): void {
  // Being a listener is all that it takes to keep a signal from ending the process.
}
