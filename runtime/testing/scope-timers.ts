import { sep } from "node:path";
import { currentRun, type Run } from "../rpc/run";

/** Node sets this field once a timer has fired for the last time or has been cleared. */
type NodeTimer = NodeJS.Timeout & { readonly _destroyed?: boolean };

interface TimerOrigin {
  /** Whether the user's own code has set the timer, and not a package. */
  readonly isOwn: boolean;
  readonly run: Run | undefined;
}

/** A call may wait for a timer in the background, but may also never end. So such timers count only for this long. */
const BACKGROUND_HOLD_MS = 3000;

/**
 * The timers that one run of a test actor has set. They keep the process alive only while the test waits for the actor,
 * so an interval that nobody stops does not keep the runner from exiting.
 */
export class ScopeTimers {
  readonly #timers = new Map<NodeTimer, TimerOrigin>();
  /** Which timers keep the process alive: all, those of the calls and hooks in progress, or none. */
  #held: "all" | "calls" | "none" = "none";
  #lapse: NodeJS.Timeout | undefined;
  #isStopped = false;

  /** `caller` is the function that Node has told of the timer. */
  add(timer: NodeJS.Timeout, caller: (...args: never[]) => unknown): void {
    const origin = { isOwn: isCalledByUser(caller), run: currentRun() };
    // The timer is still being made, and whoever makes it may yet call `unref`.
    void Promise.resolve().then(() => {
      if (origin.isOwn && this.#isStopped) return clearTimeout(timer);
      if (!origin.isOwn && !timer.hasRef()) return;
      this.#timers.set(timer, origin);
      this.#update(timer, origin);
    });
  }

  /** An immediate fires before anything could stop it, so it matters only if it is set after the end. */
  addImmediate(immediate: NodeJS.Immediate, caller: (...args: never[]) => unknown): void {
    if (this.#isStopped && isCalledByUser(caller)) void Promise.resolve().then(() => clearImmediate(immediate));
  }

  /** Sets whether the test waits for the actor. */
  setAwaited(isAwaited: boolean): void {
    clearTimeout(this.#lapse);
    this.#setHeld(isAwaited ? "all" : "none");
    if (isAwaited) this.#lapse = setTimeout(() => this.#setHeld("calls"), BACKGROUND_HOLD_MS).unref();
  }

  /**
   * Does what the end of a process would, also to the timers that the run's code sets from now on. A package's timer goes
   * on, since it may serve the test or the next run too.
   */
  stopOwn(): void {
    this.#isStopped = true;
    this.setAwaited(false);
    for (const [timer, { isOwn }] of this.#timers) if (isOwn) clearTimeout(timer);
    this.#timers.clear();
  }

  #setHeld(held: "all" | "calls" | "none"): void {
    if (held === this.#held) return;
    this.#held = held;
    for (const [timer, origin] of this.#timers) this.#update(timer, origin);
  }

  #update(timer: NodeTimer, { run }: TimerOrigin): void {
    if (timer._destroyed) this.#timers.delete(timer);
    else if (this.#held === "all" || (this.#held === "calls" && run?.isActive)) timer.ref();
    else timer.unref();
  }
}

function isCalledByUser(callee: (...args: never[]) => unknown): boolean {
  // A member's timers pass through a proxy, whose trap is named `apply`.
  const sites = callSitesAbove(callee).filter((site) => site.getFunctionName() !== "apply");
  const file = sites.map((site) => site.getFileName()).find((name) => name && !name.startsWith("node:"));
  return typeof file === "string" && !file.startsWith(__dirname + sep) && !/[\\/]node_modules[\\/]/.test(file);
}

function callSitesAbove(callee: (...args: never[]) => unknown): NodeJS.CallSite[] {
  const prepareStackTrace: unknown = Reflect.get(Error, "prepareStackTrace");
  const trace: { stack?: NodeJS.CallSite[] } = {};
  Reflect.set(Error, "prepareStackTrace", (_: Error, sites: NodeJS.CallSite[]) => sites);
  try {
    Error.captureStackTrace(trace, callee);
    return trace.stack ?? [];
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  }
}
