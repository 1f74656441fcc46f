import { types } from "node:util";
import type { Scrubber } from "../../base/secrets";
import type { UserMethod } from "../../contracts/actors/classes";
import { framesOf } from "../../contracts/errors/stack";
import type { FailureReport, ReportedError, ReportedFrame } from "../../contracts/jobs/report";
import { FrozenSources } from "../../storage/frozen-sources";
import { maskSecrets } from "../../storage/known-secrets";
import { inheritedData, isDomException } from "../../views/inert-reads";
import { brief, SnapshotTaker, type ValueSnapshot, variablesOf } from "../../views/snapshot";
import { BundleMap } from "./bundle-map";
import type { RecordedFrame, ThrowRecorder } from "./throw-recorder";

export interface FailedRun extends Pick<FailureReport, "id" | "target"> {
  readonly error: unknown;
  readonly args: readonly unknown[];
  /** The function that got the arguments. It is absent if the job failed before that function was found. */
  readonly method: UserMethod | undefined;
}

const MAX_CAUSES = 4;
const MAX_FRAMES = 20;
const MAX_FIELDS = 20;
const MAX_MESSAGE_LENGTH = 4000;
const MAX_LINE_LENGTH = 200;
const LINES_AROUND = 2;
const MAX_REPORT_LENGTH = 256 * 1024;
/** The variables that the bundler adds to run `using` declarations. */
const BUNDLERS_VARIABLE = /^_(stack|error|hasError|promise)?\d*$/;

/** Turns an error, and what was recorded at its throw, into a report in terms of the user's source. */
export class ReportMaker {
  readonly #sources: FrozenSources;
  readonly #bundleMap: BundleMap;
  readonly #taker: SnapshotTaker;

  /** In place of a recorder, `recorder` may be the reason why there is none. */
  constructor(
    bundle: string,
    private readonly scrubber: Scrubber,
    private readonly recorder: ThrowRecorder | string,
  ) {
    this.#sources = new FrozenSources(bundle);
    this.#bundleMap = new BundleMap(bundle);
    this.#taker = new SnapshotTaker(scrubber);
  }

  /** The report, as JSON. */
  json({ id, target, error, args, method }: FailedRun): string {
    // The arguments are copied first, so that a secret among them is masked wherever else it turns up.
    const names = method ? this.#bundleMap.parameterNames(method) : [];
    const snapshots = this.#taker.takeArguments(args.slice(0, MAX_FIELDS), names);
    const errors = withCauses(error).map((each) => this.#reportedError(each));
    // An error of Troupe's that only wraps the user's, as for a file's top level, has no frame to show and is left out.
    const firstWithFrames = errors.findIndex(({ frames }) => frames.length > 0);
    const [main, ...causes] = errors.slice(Math.max(0, firstWithFrames)) as [ReportedError, ...ReportedError[]];
    return boundedJson({ id, target, ...main, arguments: variablesOf(snapshots, this.scrubber), causes });
  }

  #reportedError(error: unknown): ReportedError {
    const { scrubber } = this;
    const isError = types.isNativeError(error) || isDomException(error);
    const keys = isError ? Object.keys(error).filter((key) => !["name", "message", "cause"].includes(key)) : [];
    const fields = this.#taker.takeProperties(error as object, keys.slice(0, MAX_FIELDS));
    const name = inheritedData(error, "name");
    const message = inheritedData(error, "message") ?? (isError ? computedMessageOf(error) : undefined);
    const stack = isError ? stackOf(error) : inheritedData(error, "stack");

    const recorded = this.#recordedFrames(error);
    // The recorder sees only the frames that were running. Callers that were suspended at an `await` are in the stack.
    const fromStack = framesOf(typeof stack === "string" ? stack : "")
      .filter(({ file, isAsync }) => this.#isUsersFile(file) && (isAsync || recorded.length === 0))
      .map(({ name, file, line, column }) => this.#withSource({ name, file, line, column, locals: null }));
    const text = typeof message === "string" ? scrubber.scrub(message) : brief(error, scrubber, MAX_MESSAGE_LENGTH);
    return {
      error: {
        name: isError && typeof name === "string" ? name.slice(0, MAX_LINE_LENGTH) : "Thrown",
        message: maskSecrets(text).slice(0, MAX_MESSAGE_LENGTH),
        fields: variablesOf(fields, scrubber),
      },
      frames: [...recorded, ...fromStack].slice(0, MAX_FRAMES),
      note: recorded.length > 0 ? null : `There are no local variables, since ${this.#whyNoLocals(message)}.`,
    };
  }

  #whyNoLocals(message: unknown): string {
    if (typeof this.recorder === "string") return this.recorder;
    // V8 gives a stack overflow no code, so only its message tells.
    if (message === "Maximum call stack size exceeded") return "the stack had no room left to look at them";
    const missed = this.recorder.hasMissed ? ", or came after more caught errors than are recorded" : "";
    return `the error was not thrown while a function of yours was running: it may be a rejection by Node or by a package${missed}`;
  }

  #recordedFrames(error: unknown): ReportedFrame[] {
    if (typeof this.recorder === "string") return [];
    const frames = this.recorder.framesOf(error) ?? [];
    return frames.flatMap((frame) => this.#reportedFrame(frame) ?? []);
  }

  /** Gives `undefined` for a frame that is in none of the user's files. */
  #reportedFrame({ name, line, column, scopes }: RecordedFrame): ReportedFrame | undefined {
    const location = this.#bundleMap.originalLocation(line, column);
    if (!location || !this.#isUsersFile(location.file)) return undefined;
    const locals = new Map<string, ValueSnapshot>();
    for (const { startLine, variables } of scopes) {
      for (const [bundledName, snapshot] of variables) {
        const original = this.#bundleMap.originalName(bundledName, startLine);
        // The innermost scope comes first, and its variables hide those of the same name further out.
        if (!locals.has(original) && !BUNDLERS_VARIABLE.test(original)) locals.set(original, snapshot);
      }
    }
    return this.#withSource({
      name: this.#bundleMap.originalName(name) || "(anonymous)",
      ...location,
      locals: variablesOf([...locals], this.scrubber),
    });
  }

  #withSource(frame: Omit<ReportedFrame, "source">): ReportedFrame {
    const text = this.#sources.textOf(frame.file);
    if (text === undefined) return { ...frame, source: null };
    const firstLine = Math.max(1, frame.line - LINES_AROUND);
    const around = text.split(/\r?\n/).slice(firstLine - 1, frame.line + LINES_AROUND);
    const lines = around.map((line) => this.scrubber.scrub(line).slice(0, MAX_LINE_LENGTH));
    return { ...frame, source: { firstLine, lines } };
  }

  #isUsersFile(file: string): boolean {
    return this.#sources.textOf(file) !== undefined;
  }
}

/** The error, and then the errors that it wraps, outermost first. Causes may form a circle. */
function withCauses(error: unknown): unknown[] {
  const chain = [error];
  while (chain.length <= MAX_CAUSES) {
    const cause = inheritedData(chain.at(-1), "cause");
    if (cause === undefined || chain.includes(cause)) break;
    chain.push(cause);
  }
  return chain;
}

/** Some libraries, such as Zod, make an error's message in a getter. The job is over, so running that changes nothing. */
function computedMessageOf(error: Error): unknown {
  try {
    return error.message;
  } catch {
    return undefined;
  }
}

/** Cuts the longest values of variables ever shorter, until the report is within its bound or little is left of them. */
function boundedJson(report: FailureReport): string {
  for (let longest = 20_000; ; longest /= 2) {
    const shorten = (key: string, value: unknown): unknown =>
      key === "value" && typeof value === "string" && value.length > longest ? `${value.slice(0, longest)}…` : value;
    const json = JSON.stringify(report, shorten);
    if (json.length <= MAX_REPORT_LENGTH || longest < 20) return json;
  }
}

/** Node writes a stack when the stack is first read, and then asks the error for its name, whose getter may throw. */
function stackOf(error: Error): unknown {
  try {
    return error.stack;
  } catch {
    return undefined;
  }
}
