import { readFileSync } from "node:fs";
import { findSourceMap, type SourceMapping } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { types } from "node:util";
import type { Scrubber } from "../../base/secrets";
import type { UserMethod } from "../../contracts/actors/classes";
import { framesOf } from "../../contracts/errors/stack";
import type { FailureReport, ReportedError, ReportedFrame } from "../../contracts/jobs/report";
import { FrozenSources } from "../../storage/frozen-sources";
import { brief, inherited, isDomException, SnapshotTaker, type ValueSnapshot, variablesOf } from "../../views/snapshot";
import type { RecordedFrame, ThrowRecorder } from "./throw-recorder";

export interface FailedRun extends Pick<FailureReport, "id" | "target"> {
  readonly error: unknown;
  readonly args: readonly unknown[];
  /** The function that got them, if it came to that. */
  readonly method: UserMethod | undefined;
}

const MAX_CAUSES = 4;
const MAX_FRAMES = 20;
const MAX_FIELDS = 20;
const MAX_MESSAGE_LENGTH = 4000;
const MAX_LINE_LENGTH = 200;
const LINES_AROUND = 2;
const MAX_REPORT_LENGTH = 256 * 1024;
/** What the bundler adds to run `using` declarations. */
const BUNDLERS_VARIABLE = /^_(stack|error|hasError|promise)?\d*$/;

/** Turns an error, and what was recorded at its throw, into a report in terms of the user's source. */
export class ReportMaker {
  readonly #sources: FrozenSources;
  readonly #code: string[];
  readonly #camera: SnapshotTaker;

  /** In place of a recorder it takes the reason why there is none. */
  constructor(
    private readonly bundle: string,
    private readonly scrubber: Scrubber,
    private readonly recorder: ThrowRecorder | string,
  ) {
    this.#sources = new FrozenSources(bundle);
    this.#code = readFileSync(bundle, "utf8").split("\n");
    this.#camera = new SnapshotTaker(scrubber);
  }

  /** The report, as JSON. */
  json({ id, target, error, args, method }: FailedRun): string {
    const names = this.#parameterNames(method);
    // The arguments are looked at first, so that a secret among them is known wherever else it turns up.
    const snapshots = args
      .slice(0, MAX_FIELDS)
      .map((value, index): [string, ValueSnapshot] => [
        names[index] ?? String(index + 1),
        this.#camera.take(names[index] ?? "", value),
      ]);
    const chain = [error];
    for (
      let cause;
      chain.length <= MAX_CAUSES && (cause = inherited(chain.at(-1), "cause")) !== undefined && !chain.includes(cause);
    ) {
      chain.push(cause);
    }
    const all = chain.map((each) => this.#error(each));
    // An error of Troupe's that only wraps the user's, as for a file's top level, has no frame to show.
    const [main, ...causes] = all.slice(
      Math.max(
        0,
        all.findIndex(({ frames }) => frames.length > 0),
      ),
    ) as [ReportedError, ...ReportedError[]];
    const report: FailureReport = { id, target, ...main, arguments: variablesOf(snapshots, this.scrubber), causes };

    for (let longest = 20_000; ; longest /= 2) {
      const shorten = (key: string, value: unknown): unknown =>
        key === "value" && typeof value === "string" && value.length > longest ? `${value.slice(0, longest)}…` : value;
      const json = JSON.stringify(report, shorten);
      if (json.length <= MAX_REPORT_LENGTH || longest < 20) return json;
    }
  }

  #error(error: unknown): ReportedError {
    const { recorder, scrubber } = this;
    const isError = types.isNativeError(error) || isDomException(error);
    const keys = isError ? Object.keys(error).filter((key) => !["name", "message", "cause"].includes(key)) : [];
    const fields = this.#camera.takeProperties(error as object, keys.slice(0, MAX_FIELDS));
    const [name, message, stack] = ["name", "message", "stack"].map((key) =>
      isError && key === "stack" ? stackOf(error) : inherited(error, key),
    );

    const recorded =
      (typeof recorder === "string" ? undefined : recorder.framesOf(error))?.flatMap(
        (frame) => this.#recordedFrame(frame) ?? [],
      ) ?? [];
    // The callers that were suspended are known only from the stack.
    const listed = framesOf(typeof stack === "string" ? stack : "").filter(
      ({ file, isAsync }) => this.#sources.textOf(file) !== undefined && (isAsync || recorded.length === 0),
    );
    const frames = [
      ...recorded,
      ...listed.map(({ name, file, line, column }) => this.#withSource({ name, file, line, column, locals: null })),
    ];
    return {
      error: {
        name: isError && typeof name === "string" ? name.slice(0, MAX_LINE_LENGTH) : "Thrown",
        message: (typeof message === "string"
          ? scrubber.scrub(message)
          : brief(error, scrubber, MAX_MESSAGE_LENGTH)
        ).slice(0, MAX_MESSAGE_LENGTH),
        fields: variablesOf(fields, scrubber),
      },
      frames: frames.slice(0, MAX_FRAMES),
      note: recorded.length > 0 ? null : `There are no local variables, since ${this.#whyNone(message)}.`,
    };
  }

  #whyNone(message: unknown): string {
    if (typeof this.recorder === "string") return this.recorder;
    if (message === "Maximum call stack size exceeded") return "the stack had no room left to look at them";
    const missed = this.recorder.hasMissed ? ", or came after more caught errors than are recorded" : "";
    return `the error was not thrown while a function of yours was running: it may be a rejection by Node or by a package${missed}`;
  }

  #recordedFrame({ name, line, column, scopes }: RecordedFrame): ReportedFrame | undefined {
    const entry = this.#mapping(line, column);
    const file = entry?.originalSource.startsWith("file:")
      ? fileURLToPath(entry.originalSource)
      : entry?.originalSource;
    if (!entry || !file || this.#sources.textOf(file) === undefined) return undefined;
    const locals = new Map<string, ValueSnapshot>();
    for (const { startLine, variables } of scopes) {
      for (const [given, snapshot] of variables) {
        const original = this.#originalName(given, startLine);
        // The innermost scope comes first, and hides the others.
        if (!locals.has(original) && !BUNDLERS_VARIABLE.test(original)) locals.set(original, snapshot);
      }
    }
    const place = { file, line: entry.originalLine + 1, column: entry.originalColumn + 1 };
    return this.#withSource({
      name: this.#originalName(name, 0) || "(anonymous)",
      ...place,
      locals: variablesOf([...locals], this.scrubber),
    });
  }

  #withSource(frame: Omit<ReportedFrame, "source">): ReportedFrame {
    const firstLine = Math.max(1, frame.line - LINES_AROUND);
    const lines = this.#sources
      .textOf(frame.file)
      ?.split(/\r?\n/)
      .slice(firstLine - 1, frame.line + LINES_AROUND);
    return {
      ...frame,
      source: lines
        ? { firstLine, lines: lines.map((text) => this.scrubber.scrub(text).slice(0, MAX_LINE_LENGTH)) }
        : null,
    };
  }

  /** The bundler puts a number after a name that another file has too. The source map has the name at each use. */
  #originalName(name: string, fromLine: number): string {
    if (!/^[\w$]+\d$/.test(name)) return name;
    const use = new RegExp(`(?<![\\w$.])${name.replaceAll("$", "\\$")}(?![\\w$])`, "g");
    for (let line = fromLine; line < this.#code.length; line++) {
      for (const { index } of this.#code[line]?.matchAll(use) ?? []) {
        const entry = this.#mapping(line, index);
        if (entry?.generatedColumn === index) return entry.name ?? name;
      }
    }
    return name;
  }

  #parameterNames(method: UserMethod | undefined): (string | undefined)[] {
    const source = method ? Function.prototype.toString.call(method) : "";
    const list = (/^(?:async )?([\w$]+) =>/.exec(source) ?? /^[^(]*\(([^()]*)/.exec(source))?.[1] ?? "";
    // A pattern is one parameter, however many commas it has.
    let flat = list;
    for (let before; flat !== before;) [before, flat] = [flat, flat.replace(/\{[^{}]*\}|\[[^[\]]*\]|"[^"]*"/g, "#")];
    return flat
      .split(",")
      .map((text) => /^\s*([\w$]+)/.exec(text)?.[1])
      .map((name) => name && this.#originalName(name, 0));
  }

  #mapping(line: number, column: number): (SourceMapping & { name?: string }) | undefined {
    const entry = findSourceMap(pathToFileURL(this.bundle).href)?.findEntry(line, column);
    return entry && "originalSource" in entry && entry.generatedLine === line ? entry : undefined;
  }
}

/** Node writes a stack when it is first read, and asks the error for its name as it does. */
function stackOf(error: Error): unknown {
  try {
    return error.stack;
  } catch {
    return undefined;
  }
}
