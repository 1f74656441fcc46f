import { sep } from "node:path";

/** Node sets this field once a timer has fired for the last time or has been cleared. */
type NodeTimer = NodeJS.Timeout & { readonly _destroyed?: boolean };

/**
 * The timers that one run of a test actor has set. They keep the process alive only while the test waits for the actor,
 * so an interval that nobody stops does not keep the runner from exiting.
 */
export class ScopeTimers {
  /** Whether the user's own code has set the timer. */
  readonly #timers = new Map<NodeTimer, boolean>();
  #isHeld = false;

  /** `caller` is the function that Node has told of the timer. */
  add(timer: NodeJS.Timeout, caller: (...args: never[]) => unknown): void {
    const isOwn = isCalledByUser(caller);
    // The timer is still being made, and whoever makes it may yet call `unref`.
    void Promise.resolve().then(() => {
      if (isOwn || timer.hasRef()) this.#timers.set(timer, isOwn);
      if (!this.#isHeld) timer.unref();
    });
  }

  /** Sets whether the test waits for the actor. */
  hold(isHeld: boolean): void {
    if (isHeld === this.#isHeld) return;
    this.#isHeld = isHeld;
    for (const timer of this.#timers.keys()) {
      if (timer._destroyed) this.#timers.delete(timer);
      else if (isHeld) timer.ref();
      else timer.unref();
    }
  }

  /** Does what the end of a process would. A package's timer goes on, since it may serve the test or the next run too. */
  stopOwn(): void {
    for (const [timer, isOwn] of this.#timers) {
      if (isOwn) clearTimeout(timer);
      else timer.unref();
    }
    this.#timers.clear();
    this.#isHeld = false;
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
