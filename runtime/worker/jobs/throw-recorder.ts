import { type Debugger, type Runtime, Session } from "node:inspector";
import { pathToFileURL } from "node:url";
import type { Scrubber } from "../../base/secrets";
import { SnapshotTaker, type ValueSnapshot } from "../../views/snapshot";

/** A frame of the bundle at the moment of a throw. Lines and columns count from 0. */
export interface RecordedFrame {
  readonly name: string;
  readonly line: number;
  readonly column: number;
  readonly scopes: readonly { readonly startLine: number; readonly variables: [string, ValueSnapshot][] }[];
}

const MAX_FRAMES = 12;
const MAX_VARIABLES = 60;
/** A throw costs about a millisecond, or more among large objects. Past this in one period, only uncaught ones are recorded. */
const BUDGET_MS = 250;
const PERIOD_MS = 20_000;
const OWN_SCOPES = ["local", "block", "catch", "closure"];
const HAND_OVER = "troupe.recorder";

/**
 * Notes the user's local variables at each throw, through an inspector session within this process, which opens no port.
 * The first throw of an error counts, so one that is caught and thrown again keeps the place where it began.
 */
export class ThrowRecorder {
  /** Whether there have been throws that it has let pass. */
  hasMissed = false;

  readonly #session = new Session();
  readonly #scripts = new Set<string>();
  readonly #byError = new WeakMap<object, RecordedFrame[]>();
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
      value: (value: unknown) => void (this.#handed = value),
    });
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => params.url === url && this.#scripts.add(params.scriptId));
    session.on("Debugger.paused", ({ params }) => this.#paused(params));
    session.post("Debugger.enable");
    this.#listen("all");
    setInterval(() => {
      if (this.#spentMs >= BUDGET_MS) this.#listen("all");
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

  #listen(state: "all" | "uncaught"): void {
    this.#session.post("Debugger.setPauseOnExceptions", { state });
  }

  #paused({ reason, data, callFrames }: Debugger.PausedEventDataType): void {
    const startedMs = performance.now();
    try {
      if (data && (reason === "exception" || reason === "promiseRejection")) {
        this.#record(data as Runtime.RemoteObject, callFrames);
      }
    } catch {
      // With the stack nearly full there is no room to look, and the report says that it has no variables.
    } finally {
      this.#handed = undefined;
      // The pause itself takes about a millisecond, which cannot be seen from in here.
      if ((this.#spentMs += performance.now() - startedMs + 1) >= BUDGET_MS) {
        this.hasMissed = true;
        this.#listen("uncaught");
      }
      // Otherwise the inspector would keep every local of every throw alive.
      this.#session.post("Runtime.releaseObjectGroup", { objectGroup: "backtrace" });
      this.#session.post("Debugger.resume");
    }
  }

  #record(thrown: Runtime.RemoteObject, callFrames: readonly Debugger.CallFrame[]): void {
    const own = callFrames.filter(({ location }) => this.#scripts.has(location.scriptId)).slice(0, MAX_FRAMES);
    const error = this.#fetch(thrown);
    const isObject = Object(error) === error;
    if (own.length === 0 || (isObject && this.#byError.has(error as object))) return;
    const camera = new SnapshotTaker(this.scrubber);
    const frames = own.map((frame) => this.#frame(frame, camera));
    if (isObject) this.#byError.set(error as object, frames);
    else this.#latestPrimitive = { value: error, frames };
  }

  #frame({ functionName, location, scopeChain, this: self }: Debugger.CallFrame, camera: SnapshotTaker): RecordedFrame {
    let room = MAX_VARIABLES;
    const scopes = scopeChain
      .filter(({ type }) => OWN_SCOPES.includes(type))
      .map(({ object, startLocation }) => {
        const scope = this.#fetch(object) as object;
        const names = Object.keys(scope).slice(0, room);
        room -= names.length;
        return { startLine: startLocation?.lineNumber ?? 0, variables: camera.takeProperties(scope, names) };
      });
    const receiver = self.type === "object" ? this.#fetch(self) : undefined;
    if (receiver && receiver !== globalThis) {
      scopes.push({ startLine: 0, variables: [["this", camera.take("this", receiver)]] });
    }
    return { name: functionName, line: location.lineNumber, column: location.columnNumber ?? 0, scopes };
  }

  /** Asking the inspector for an object's properties could run getters, so the object itself is handed over. */
  #fetch({ objectId, value }: Runtime.RemoteObject): unknown {
    if (objectId === undefined) return value;
    this.#handed = undefined;
    const functionDeclaration = `function () { "use strict"; globalThis[Symbol.for("${HAND_OVER}")](this); }`;
    this.#session.post("Runtime.callFunctionOn", { objectId, functionDeclaration, silent: true });
    return this.#handed;
  }
}
