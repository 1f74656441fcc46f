import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { codeOf, messageOf } from "../../base/thrown";
import { firstLine } from "../../base/words";
import { markSkippable } from "../../contracts/data/skippable";
import type { FailedRow } from "../../contracts/data/status";
import { type SourceLocation, troupeError, TroupeError } from "../../contracts/errors/errors";
import { explanationOf, mapExplanation } from "../../contracts/errors/explanation";
import { describeThrown, explainThrown, locationOf } from "../../contracts/errors/stack";
import { isPassingFault } from "../../contracts/retries/policy";
import { sharedIdsOfCall } from "../../contracts/values/find-shared";
import { encodeValue } from "../../contracts/values/value-writer";
import { type FailedCall, failedCallPath } from "../../storage/job-folder";
import { maskCertainSecrets, maskSecrets, maskSecretsOf } from "../../storage/known-secrets";
import type { Driver } from "../driver";
import { FILE_FORMATS, formatByName } from "../formats/file-formats";
import { rowJson } from "../formats/json/json-writer";
import { type InputFile, splitOrigin } from "../formats/part";
import type { PlacedStep } from "./prepare-step";
import { toColumns } from "./row-values";
import { UNKNOWN_ORIGIN } from "./rows";
import type { RowFailure, Step } from "./task";

/** Where a row came from: a line of a text file, or a row of a table or an item. Both numbers count from 1. */
interface RowPosition {
  readonly file?: string | undefined;
  readonly line?: number;
  readonly index?: number;
}

const PASSING_ADVICE = 'The error says that a later try may succeed. Allow more "retries", or set a lower "rate".';
const MAX_LISTED = 10;
const MAX_MESSAGE_LENGTH = 2000;

/** The rows of one run that failed. All of them go into a file of JSON Lines, which is made at the first failure. */
export class FailureLog {
  count = 0;
  /** The first few failures, and any that stopped the run, as reports show them. */
  readonly listed: FailedRow[] = [];
  readonly path: string;
  /** The source's files, to which the origins of rows refer. Empty for a source of items. */
  files: readonly InputFile[] = [];
  readonly #folder: string;

  constructor(
    private readonly driver: Driver,
    runId: string,
    private readonly steps: ReadonlyMap<string, PlacedStep>,
  ) {
    maskSecretsOf(driver.root);
    this.#folder = driver.folderOf(runId);
    this.path = join(this.#folder, "failures.jsonl");
  }

  /** Saves the failures in the source's order, and returns the lines that it has added to the file. */
  record(failures: readonly RowFailure[]): string {
    let lines = "";
    for (const failure of failures.toSorted((a, b) => a.origin - b.origin)) {
      if (this.listed.length < MAX_LISTED || failure.isFatal) this.#list(failure);
      lines += this.#lineOf(failure);
    }
    this.append(lines, failures.length);
    return lines;
  }

  /** Adds lines that `record` has made, in this run or in an interrupted one. */
  append(lines: string, count: number): void {
    if (count === 0) return;
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    appendFileSync(this.path, lines, { mode: 0o600 });
    this.count += count;
  }

  /** The error with which the pipeline stops at this failure. */
  errorFor(failure: RowFailure, isResumable: boolean): Error {
    const { step, origin, error, how } = failure;
    const place = this.#placeOf(origin);
    const location = this.#locationOf(failure);
    if (step === "write") {
      return troupeError("BAD_DATA", `${place}: the row cannot be written: ${messageOf(error)}.`, { location });
    }

    const advice = `${isResumable ? "Mend it and run again to resume" : "Mend it"}, or set "onError" to "skip".`;
    if (step === "read") return markSkippable(troupeError("BAD_DATA", `${messageOf(error)} ${advice}`, { location }));
    if (how === "crash") {
      const message = `${place}: this row ends the process that runs it. ${advice}\n${messageOf(error)}`;
      return markSkippable(troupeError("ROW_FAILED", message, { location }));
    }
    if (how === "timeout") {
      const message = `${place}: ${messageOf(error)}\nRaise "timeoutS" or "retries", or set "onError" to "skip".`;
      return markSkippable(troupeError("ROW_FAILED", message, { cause: error, location }));
    }
    const subject = how === "batch" ? "for the batch that begins here, though for none of its rows alone, " : "";
    const thrown = describeThrown(error, this.driver.root);
    const message = `${place}: ${subject}${this.#stepNameOf(failure)} threw ${thrown}\n${isPassingFault(error) ? PASSING_ADVICE : advice}`;
    return markSkippable(troupeError("ROW_FAILED", message, { cause: error, location }));
  }

  #list(failure: RowFailure): void {
    const { origin, error, reason } = failure;
    const explanation = error instanceof TroupeError ? explanationOf(error) : explainThrown(error, this.driver.root);
    this.listed.push({
      place: this.#placeOf(origin),
      step: this.#stepNameOf(failure),
      ...mapExplanation(explanation, (text) => this.#forReport(text)),
      location: this.#locationOf(failure),
      bundle: this.#saveCall(failure, this.listed.length),
      ...(reason !== undefined && { reason: this.#forReport(reason) }),
    });
  }

  /** Reports are stored and shown, so they must hold no secrets and have a bounded size. */
  #forReport(text: string): string {
    return maskSecrets(text).slice(0, MAX_MESSAGE_LENGTH);
  }

  #lineOf(failure: RowFailure): string {
    const { origin, row, error } = failure;
    const step = this.#stepNameOf(failure);
    const line = rowJson({ ...this.#positionOf(origin), step, row: printable(row), error: errorFields(error) });
    return `${maskCertainSecrets(line)}\n`;
  }

  /** Saves the call that a listed row failed in, for a debugger to repeat. Gives the code's bundle if it could. */
  #saveCall({ step: stepId, row, error, how }: RowFailure, listIndex: number): string | undefined {
    const placed = this.steps.get(stepId);
    const code = placed?.step.code;
    if (!code || how === "batch") return undefined;
    const { step } = placed;
    const { envFile } = placed.transform.options;
    const message = messageOf(error);
    // The values of an envFile are never stored. Without the message, the debugger stops at every throw of the call.
    const mayQuoteFile = envFile !== undefined && maskSecrets(message) !== message;
    const call: FailedCall = {
      code,
      args: toBase64(encodeValue([argumentFor(step, row)], "row")),
      scratch: { args: toBase64(step.args), errorMessage: mayQuoteFile ? undefined : message },
      cwd: process.cwd(),
      env: this.driver.environment(),
      envFile,
    };
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    for (const id of sharedIdsOfCall(call)) this.driver.keepValue(id, this.#folder);
    writeFileSync(failedCallPath(this.#folder, listIndex), JSON.stringify(call), { mode: 0o600 });
    return code.bundle;
  }

  #stepNameOf({ step }: RowFailure): string {
    return this.steps.get(step)?.step.name ?? step;
  }

  /** A crash, or a thrown value that is no `Error`, has no stack. Then the row's line, or else the step, is the place. */
  #locationOf({ error, origin, step }: RowFailure): SourceLocation | undefined {
    const { line } = this.#positionOf(origin);
    const file = this.files[splitOrigin(origin).fileIndex];
    const ofRow = file && line !== undefined ? { file: file.path, line, column: 1 } : undefined;
    return locationOf(error) ?? ofRow ?? this.steps.get(step)?.step.location;
  }

  #placeOf(origin: number): string {
    const { file, line, index } = this.#positionOf(origin);
    if (line !== undefined) return `${file ?? ""}:${line}`;
    if (index === undefined) return "A row that an earlier stage made";
    return file === undefined ? `Item ${index}` : `${file}, row ${index}`;
  }

  #positionOf(origin: number): RowPosition {
    if (origin === UNKNOWN_ORIGIN) return {};
    const { fileIndex, position } = splitOrigin(origin);
    const file = this.files[fileIndex];
    const fileFormat = file && formatByName(file.path);
    const isColumnar = fileFormat !== undefined && FILE_FORMATS[fileFormat].isColumnar;
    const hasLines = file !== undefined && !isColumnar;
    return hasLines ? { file: file.name, line: position } : { file: file?.name, index: position };
  }
}

/** What the step is called with when it gets this row alone. */
function argumentFor({ kind, format }: Step, row: unknown): unknown {
  if (kind !== "mapBatches") return row;
  return format === "columns" ? toColumns([row]) : [row];
}

function errorFields(error: unknown): object {
  if (!(error instanceof Error)) return { message: maskSecrets(messageOf(error)) };
  // The stack of one of Troupe's own errors would tell the user nothing.
  const stack = error instanceof TroupeError ? undefined : error.stack;
  return {
    name: error.name,
    message: maskSecrets(error.message),
    code: codeOf(error),
    stack: stack && maskSecrets(stack),
  };
}

/** The row itself or, if JSON cannot hold it, a description. */
function printable(row: unknown): unknown {
  try {
    rowJson(row);
    return row;
  } catch {
    return firstLine(inspect(row, { breakLength: Infinity }));
  }
}

function toBase64(bytes: Uint8Array | undefined): string {
  return Buffer.from(bytes ?? []).toString("base64");
}
