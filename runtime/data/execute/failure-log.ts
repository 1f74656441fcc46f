import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { Scrubber } from "../../base/secrets";
import { codeOf, messageOf } from "../../base/thrown";
import { firstLine } from "../../base/words";
import type { FailedRow } from "../../contracts/data/status";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { describeThrown, locationOf } from "../../contracts/errors/stack";
import { encodeValue } from "../../contracts/values/value-writer";
import { environmentIn } from "../../sdk/namespace";
import { type FailedCall, failedCallPath } from "../../storage/job-folder";
import { formatByName } from "../formats/input-files";
import { rowJson } from "../formats/json-writer";
import { type InputFile, splitOrigin } from "../formats/part";
import { toColumns } from "./row-values";
import type { Placed } from "./stage-planner";
import { UNKNOWN_ORIGIN } from "./step-run";
import type { RowFailure } from "./task";

const MAX_LISTED = 10;
const MAX_MESSAGE_LENGTH = 2000;

/** The rows of one run that failed, in a file of JSON Lines. */
export class FailureLog {
  count = 0;
  readonly listed: FailedRow[] = [];
  readonly path: string;
  /** Empty for a source that is no files. */
  files: readonly InputFile[] = [];
  readonly #scrubber = Scrubber.of(process.env, { all: true });

  constructor(
    private readonly folder: string,
    private readonly root: string,
    private readonly steps: ReadonlyMap<string, Placed>,
    private readonly namespace: string,
  ) {
    this.path = join(folder, "failures.jsonl");
  }

  /** Returns the lines that it has added. */
  record(failures: readonly RowFailure[]): string {
    const lines = failures
      .toSorted((a, b) => a.origin - b.origin)
      .map((failure) => {
        const { origin, row, error } = failure;
        const step = this.#nameOf(failure);
        const message = this.#scrubber
          .scrub(error instanceof TroupeError ? messageOf(error) : describeThrown(error, this.root))
          .slice(0, MAX_MESSAGE_LENGTH);
        if (this.listed.length < MAX_LISTED || failure.isFatal) {
          this.listed.push({
            place: this.#placeOf(origin),
            step,
            message,
            location: locationOf(error),
            bundle: this.#saveCall(failure),
          });
        }
        const details =
          error instanceof Error
            ? {
                name: error.name,
                message: error.message,
                code: codeOf(error),
                stack: error instanceof TroupeError ? undefined : error.stack,
              }
            : { message: messageOf(error) };
        return `${rowJson({ ...this.#positionOf(origin), step, row: printable(row), error: details })}\n`;
      });
    this.append(lines.join(""), lines.length);
    return lines.join("");
  }

  append(lines: string, count: number): void {
    if (count === 0) return;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    appendFileSync(this.path, lines);
    this.count += count;
  }

  /** The error with which the pipeline stops at this failure. */
  errorFor(failure: RowFailure, isResumable: boolean): Error {
    const { step, origin, error, how } = failure;
    const place = this.#placeOf(origin);
    const name = this.#nameOf(failure);
    const rerun = isResumable ? "Mend it and run again to resume" : "Mend it";
    const advice = `${rerun}, or set "onError" to "skip".`;
    if (step === "write") return troupeError("BAD_DATA", `${place}: the row cannot be written: ${messageOf(error)}.`);
    if (step === "read") {
      return troupeError("BAD_DATA", `${messageOf(error)} ${advice}`, { location: locationOf(error) });
    }
    if (how === "crash") {
      return troupeError(
        "ROW_FAILED",
        `${place}: this row ends the process that runs it. ${advice}\n${messageOf(error)}`,
      );
    }
    const subject = how === "batch" ? "for the batch that begins here, though for none of its rows alone, " : "";
    const message = `${place}: ${subject}${name} threw ${describeThrown(error, this.root)}\n${advice}`;
    return troupeError("ROW_FAILED", message, { cause: error, location: locationOf(error) });
  }

  /** Saves the call that the next listed row made, for a debugger to repeat. Gives its bundle if it could. */
  #saveCall({ step: id, row, error, how }: RowFailure): string | undefined {
    const { code, kind, format, args } = this.steps.get(id)?.step ?? {};
    if (!code || how === "batch") return undefined;
    const base64 = (bytes: Uint8Array | undefined): string => Buffer.from(bytes ?? []).toString("base64");
    const input = kind !== "mapBatches" ? row : format === "columns" ? toColumns([row]) : [row];
    const scratch = { args: base64(args), errorMessage: messageOf(error) };
    const call: FailedCall = {
      code,
      args: base64(encodeValue([input], "row")),
      scratch,
      cwd: process.cwd(),
      env: environmentIn(this.namespace),
    };
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    writeFileSync(failedCallPath(this.folder, this.listed.length), JSON.stringify(call), { mode: 0o600 });
    return code.bundle;
  }

  #nameOf({ step }: RowFailure): string {
    return this.steps.get(step)?.step.name ?? step;
  }

  #placeOf(origin: number): string {
    const { file, line, index } = this.#positionOf(origin);
    if (line !== undefined) return `${file ?? ""}:${line}`;
    return index === undefined
      ? "A row that an earlier stage made"
      : file === undefined
        ? `Item ${index}`
        : `${file}, row ${index}`;
  }

  /** Both count from 1. */
  #positionOf(origin: number): { file?: string; line?: number; index?: number } {
    if (origin === UNKNOWN_ORIGIN) return {};
    const { fileIndex, position } = splitOrigin(origin);
    const file = this.files[fileIndex];
    const isTable = !file || ["parquet", "arrow"].includes(formatByName(file.path) ?? "");
    return { file: file?.name, [isTable ? "index" : "line"]: position };
  }
}

function printable(row: unknown): unknown {
  try {
    rowJson(row);
    return row;
  } catch {
    return firstLine(inspect(row, { breakLength: Infinity }));
  }
}
