import { randomBytes } from "node:crypto";
import { ignore } from "../../base/deferred";
import { RateMeter } from "../../base/rate-meter";
import { plainText } from "../../base/terminal-text";
import type { PipelineInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { RunOptions } from "../../contracts/options/types";
import { progressNotes } from "../../views/pipelines";
import type { RunReporter } from "../driver";
import type { Plan } from "../plan";
import type { RowTotal } from "./row-total";
import type { PartSummary } from "./segment";

/** The parts of a report that the run keeps itself. */
export type RunDetails = Pick<
  PipelineInfo,
  "target" | "source" | "stages" | "failures" | "failedRows" | "failuresFile"
>;

/** The run that a `Progress` tells of. */
export interface ReportedRun extends Pick<PipelineInfo, "name" | "output"> {
  readonly source: Plan["source"];
  readonly total: RowTotal;
  details(): RunDetails;
  cancel(reason: unknown): void;
}

const REPORT_MS = 250;
const MAX_WARNINGS = 20;
const CLEAR_LINE = "\r\x1b[K";
const FALLBACK_COLUMNS = 200;

/** The warnings that have been printed about each source, so that they are not printed again for each epoch. */
const printedWarnings = new WeakMap<Plan["source"], Set<string>>();

/** Tells the runtime, the terminal and the caller how far a run has come, and cancels the run if the runtime says so. */
export class Progress {
  readonly id = `pipeline-${randomBytes(4).toString("hex")}`;
  rowsOut = 0;
  /** Rows of the source that an interrupted write had done. */
  resumedRows = 0;

  readonly #startedAtMs = Date.now();
  readonly #rate = new RateMeter();
  readonly #warnings = new Map<string, string>();
  readonly #printed: Set<string>;
  readonly #showsLine: boolean;
  #rowsIn = 0;
  /** The share that is done by the source's own estimate, which serves until its rows have been counted. */
  #estimate: number | null = null;
  /** Where this run's own work began, after any resumed parts. The time left is estimated from there. */
  #start = { estimate: 0, atMs: performance.now() };
  /** Set once the runtime has accepted the run. */
  #timer: NodeJS.Timeout | undefined;
  #isReporting = false;
  #isLineDrawn = false;

  /** A quiet run has no `reporter`, and prints no warnings either. */
  constructor(
    private readonly reporter: RunReporter | undefined,
    private readonly options: RunOptions,
    private readonly run: ReportedRun,
  ) {
    this.#showsLine = options.showProgress ?? process.stderr.isTTY;
    this.#printed = printedWarnings.get(run.source) ?? new Set();
    printedWarnings.set(run.source, this.#printed);
  }

  /** Rejects if another run is writing the same file. */
  async begin(): Promise<void> {
    await this.reporter?.begin(this.#info());
    this.#timer = setInterval(() => this.#tick(), REPORT_MS).unref();
  }

  /** Counts a part that this run has done. */
  addDone(part: PartSummary, rowsOut: number): void {
    this.#add(part, rowsOut);
    this.#rate.record(part.records);
  }

  /** Counts a part that an interrupted write had done. It says nothing about this run's speed. */
  addResumed(part: PartSummary, rowsOut: number): void {
    this.#add(part, rowsOut);
    this.resumedRows += part.records;
    this.#start = { estimate: part.progress ?? 0, atMs: performance.now() };
  }

  /** Shows a warning, unless there has been one with the same key. */
  readonly warn = (key: string, text: string): void => {
    // Warnings about the source may be left out or have been printed before. This one is news in each run.
    const isAboutRun = key === "skipped";
    if (this.#warnings.has(key) || (this.#warnings.size >= MAX_WARNINGS && !isAboutRun)) return;
    this.#warnings.set(key, text);
    if (this.#printed.has(text)) return;
    if (!isAboutRun) this.#printed.add(text);
    this.#print(text);
  };

  /** Says what becomes of an interrupted write, in place of what was said before. `advice` is only for the terminal. */
  warnOfResuming(text: string, advice?: string): void {
    this.#warnings.set("resume", text);
    this.#print(advice ? `${text} ${advice}` : text);
  }

  /** Gives the last report, and sends it unless the run failed before it began. */
  async end(result: Pick<PipelineInfo, "state" | "message" | "summary" | "location">): Promise<PipelineInfo> {
    const fraction = result.state === "DONE" ? 1 : this.#fraction;
    const info = { ...this.#info(), ...result, endedAtMs: Date.now(), remainingS: null, fraction };
    if (!this.#timer) return info;
    clearInterval(this.#timer);
    this.#drawLine("");
    await this.reporter?.end(info).catch(ignore);
    this.#tellCaller(info);
    return info;
  }

  get #fraction(): number | null {
    const { rows } = this.run.total;
    return rows ? Math.min(1, this.#rowsIn / rows) : this.#estimate;
  }

  #print(warning: string): void {
    if (!this.reporter) return;
    this.#drawLine("");
    console.warn(`troupe: ${plainText(warning)}`);
  }

  #add({ records, progress }: PartSummary, rowsOut: number): void {
    this.#rowsIn += records;
    this.rowsOut += rowsOut;
    this.#estimate = progress === undefined ? null : Math.min(1, progress);
  }

  #tick(): void {
    const info = this.#info();
    this.#drawLine(`${info.name}: ${progressNotes(info).join(" · ")}`);
    this.#tellCaller(info);
    if (!this.#isReporting) void this.#tellRuntime(info);
  }

  async #tellRuntime(info: PipelineInfo): Promise<void> {
    this.#isReporting = true;
    // The run goes on while the runtime is away. Each report is complete, so a lost one needs no repeating.
    const answer = await this.reporter?.update(info).catch(() => undefined);
    this.#isReporting = false;
    if (!answer?.isCancelled) return;
    const advice = info.output === null ? "" : " Run it again to resume.";
    this.run.cancel(troupeError("PIPELINE_CANCELLED", `The pipeline was cancelled.${advice}`));
  }

  #tellCaller(info: PipelineInfo): void {
    try {
      this.options.onProgress?.(info);
    } catch (error) {
      this.run.cancel(error);
    }
  }

  /** Replaces the line of progress in the terminal. An empty line clears it. */
  #drawLine(line: string): void {
    if (!this.#showsLine || (line === "" && !this.#isLineDrawn)) return;
    this.#isLineDrawn = line !== "";
    const width = (process.stderr.columns || FALLBACK_COLUMNS) - 1;
    // The figures are at the end, so that is the part to keep.
    process.stderr.write(CLEAR_LINE + plainText(line).slice(-width));
  }

  #info(): PipelineInfo {
    return {
      id: this.id,
      name: this.run.name,
      output: this.run.output,
      state: "RUNNING",
      message: "",
      pid: process.pid,
      startedAtMs: this.#startedAtMs,
      endedAtMs: null,
      rowsIn: this.#rowsIn,
      rowsOut: this.rowsOut,
      resumedRows: this.resumedRows,
      fraction: this.#fraction,
      rowsPerS: this.#rate.perSecond,
      remainingS: this.#remainingS(),
      warnings: [...this.#warnings.values()],
      ...this.run.details(),
    };
  }

  #remainingS(): number | null {
    const fraction = this.#fraction ?? 0;
    const { rows } = this.run.total;
    const gained = fraction - (rows ? this.resumedRows / rows : this.#start.estimate);
    const elapsedS = (performance.now() - this.#start.atMs) / 1000;
    return gained > 0 ? ((1 - fraction) / gained) * elapsedS : null;
  }
}
