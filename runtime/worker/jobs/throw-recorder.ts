import { type Debugger, type Runtime, Session } from "node:inspector";
import { pathToFileURL } from "node:url";
import type { Scrubber } from "../../base/secrets";
import { SnapshotTaker, type NamedSnapshot } from "../../views/snapshot";

/** A frame of the bundle at the moment of a throw. Lines and columns count from 0. */
export interface RecordedFrame {
  readonly name: string;
  readonly line: number;
  readonly column: number;
  /** Innermost first. */
  readonly scopes: readonly RecordedScope[];
}

interface RecordedScope {
  readonly startLine: number;
  readonly variables: NamedSnapshot[];
}

const MAX_FRAMES = 12;
const MAX_VARIABLES = 60;
/**
 * Recording a throw costs about a millisecond, or more among large objects. Once that has taken this long in one period,
 * only uncaught throws are recorded for the rest of the period.
 */
const BUDGET_MS = 250;
const PERIOD_MS = 20_000;
const OWN_SCOPES = ["local", "block", "catch", "closure"];
/** The key of the global function through which the inspector hands an object to the recorder. */
const HAND_OVER = "troupe.recorder";

/**
 * Notes the user's local variables at each throw, through an inspector session within this process, which opens no port.
 * The session hands each scope to ordinary code, which copies the values, because the inspector's own view of an object
 * can run the user's getters. Only the first throw of an error is recorded, so an error that is caught and thrown again
 * keeps the place where it began.
 *
 * The recorder must not be used under a debugger, where pausing on every throw would stop the process.
 */
export class ThrowRecorder {
  /** Whether the budget has ever run out, so that a caught throw may have gone unrecorded. */
  hasMissed = false;

  readonly #session = new Session();
  /** The inspector's ids for the job's bundle. */
  readonly #scripts = new Set<string>();
  readonly #byError = new WeakMap<object, RecordedFrame[]>();
  /** A thrown value that is no object cannot be the key of a `WeakMap`, so only the latest is kept. */
  #latestPrimitive: { readonly value: unknown; readonly frames: RecordedFrame[] } | undefined;
  #handed: unknown;
  #spentMs = 0;

  constructor(
    bundle: string,
    private readonly scrubber: Scrubber,
  ) {
    const session = this.#session;
    const url = pathToFileURL(bundle).href;
    Object.defineProperty(globalThis, Symbol.for(HAND_OVER), {
      value: (value: unknown) => {
        this.#handed = value;
      },
    });
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => {
      if (params.url === url) this.#scripts.add(params.scriptId);
    });
    session.on("Debugger.paused", ({ params }) => this.#paused(params));
    session.post("Debugger.enable");
    this.#pauseOn("all");
    setInterval(() => {
      if (this.#spentMs >= BUDGET_MS) this.#pauseOn("all");
      this.#spentMs = 0;
    }, PERIOD_MS).unref();
  }

  framesOf(error: unknown): RecordedFrame[] | undefined {
    if (Object(error) === error) return this.#byError.get(error as object);
    return Object.is(this.#latestPrimitive?.value, error) ? this.#latestPrimitive?.frames : undefined;
  }

  stop(): void {
    this.#session.disconnect();
  }

  #pauseOn(state: "all" | "uncaught"): void {
    this.#session.post("Debugger.setPauseOnExceptions", { state });
  }

  #paused({ reason, data, callFrames }: Debugger.PausedEventDataType): void {
    const startedMs = performance.now();
    try {
      if (data && (reason === "exception" || reason === "promiseRejection")) {
        this.#record(data as Runtime.RemoteObject, callFrames);
      }
    } catch {
      // With the stack nearly full there is no room to copy the values, and the report says that it has no variables.
    } finally {
      this.#handed = undefined;
      // The pause itself takes about a millisecond, which cannot be measured from in here.
      this.#spentMs += performance.now() - startedMs + 1;
      if (this.#spentMs >= BUDGET_MS) {
        this.hasMissed = true;
        this.#pauseOn("uncaught");
      }
      // Otherwise the inspector would keep every local of every throw alive.
      this.#session.post("Runtime.releaseObjectGroup", { objectGroup: "backtrace" });
      this.#session.post("Debugger.resume");
    }
  }

  #record(thrown: Runtime.RemoteObject, callFrames: readonly Debugger.CallFrame[]): void {
    const usersFrames = callFrames.filter(({ location }) => this.#scripts.has(location.scriptId)).slice(0, MAX_FRAMES);
    const error = this.#fetch(thrown);
    const isObject = Object(error) === error;
    if (usersFrames.length === 0 || (isObject && this.#byError.has(error as object))) return;
    const taker = new SnapshotTaker(this.scrubber);
    const frames = usersFrames.map((frame) => this.#frame(frame, taker));
    if (isObject) this.#byError.set(error as object, frames);
    else this.#latestPrimitive = { value: error, frames };
  }

  #frame({ functionName, location, scopeChain, this: self }: Debugger.CallFrame, taker: SnapshotTaker): RecordedFrame {
    const scopes: RecordedScope[] = [];
    let variablesLeft = MAX_VARIABLES;
    for (const { type, object, startLocation } of scopeChain) {
      if (!OWN_SCOPES.includes(type)) continue;
      const scope = this.#fetch(object) as object;
      const names = Object.keys(scope).slice(0, variablesLeft);
      variablesLeft -= names.length;
      scopes.push({ startLine: startLocation?.lineNumber ?? 0, variables: taker.takeProperties(scope, names) });
    }
    const receiver = self.type === "object" ? this.#fetch(self) : undefined;
    if (receiver && receiver !== globalThis) {
      scopes.push({ startLine: 0, variables: [["this", taker.take("this", receiver)]] });
    }
    return { name: functionName, line: location.lineNumber, column: location.columnNumber ?? 0, scopes };
  }

  /** The value that the inspector's reference stands for. A session within the process answers before `post` returns. */
  #fetch({ objectId, value }: Runtime.RemoteObject): unknown {
    if (objectId === undefined) return value;
    this.#handed = undefined;
    const functionDeclaration = `function () { "use strict"; globalThis[Symbol.for("${HAND_OVER}")](this); }`;
    this.#session.post("Runtime.callFunctionOn", { objectId, functionDeclaration, silent: true });
    return this.#handed;
  }
}
