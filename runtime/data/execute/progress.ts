import { randomBytes } from "node:crypto";
import { ignore } from "../../base/deferred";
import { plainText } from "../../base/plain-text";
import { RateMeter } from "../../base/rate-meter";
import type { PipelineInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { RunOptions } from "../../contracts/options/types";
import { type Control, IF_CONNECTED } from "../../sdk/control/control";
import { progressNotes } from "../../views/pipelines";
import type { Ticket } from "./segment";

const REPORT_MS = 250;
const MAX_WARNINGS = 20;
const CLEAR_LINE = "\r\x1b[K";

type Details = Pick<PipelineInfo, "stages" | "failures" | "failedRows" | "failuresFile">;
type RunOutcome = Pick<PipelineInfo, "state" | "message" | "location">;

/** Tells the runtime, the terminal and the caller how far a run has come, and hears when it is cancelled. */
export class Progress {
  readonly id = `pipeline-${randomBytes(4).toString("hex")}`;
  rowsOut = 0;
  /** Set by the run once it has them to tell. */
  details = (): Details => ({ stages: [], failures: [], failedRows: 0, failuresFile: null });

  readonly #startedAtMs = Date.now();
  readonly #rate = new RateMeter();
  readonly #warnings = new Map<string, string>();
  readonly #isDrawn: boolean;
  #rowsIn = 0;
  #resumedRows = 0;
  #fraction: number | null = null;
  /** Where this run's own work began, from which the time left is estimated. */
  #start = { fraction: 0, atMs: performance.now() };
  #timer: NodeJS.Timeout | undefined;
  #isReporting = false;
  #hasLine = false;

  constructor(
    private readonly control: Control,
    private readonly subject: Pick<PipelineInfo, "name" | "output">,
    private readonly options: RunOptions,
    private readonly cancel: (reason: unknown) => void,
    private readonly printed: Set<string>,
  ) {
    this.#isDrawn = options.showProgress ?? process.stderr.isTTY;
  }

  /** Rejects if another run is writing the same file. */
  async begin(): Promise<void> {
    await this.control.request("pipelines.report", this.#info());
    this.#timer = setInterval(() => this.#tick(), REPORT_MS).unref();
  }

  advance({ records, progress }: Ticket, isResumed: boolean): void {
    this.#rowsIn += records;
    this.#fraction = progress === undefined ? null : Math.min(1, progress);
    if (!isResumed) return this.#rate.record(records);
    this.#resumedRows += records;
    this.#start = { fraction: progress ?? 0, atMs: performance.now() };
  }

  /** Of warnings with one key, only the first is shown. */
  readonly warn = (key: string, text: string): void => {
    const isAboutRun = key === "skipped" || key === "resume";
    if (this.#warnings.has(key) || (this.#warnings.size >= MAX_WARNINGS && !isAboutRun)) return;
    this.#warnings.set(key, text);
    if (this.printed.has(text)) return;
    if (!isAboutRun) this.printed.add(text);
    this.#draw("");
    console.warn(`troupe: ${plainText(text)}`);
  };

  async end(ending: RunOutcome): Promise<PipelineInfo> {
    const info = {
      ...this.#info(),
      ...ending,
      endedAtMs: Date.now(),
      remainingS: null,
      ...(ending.state === "DONE" && { fraction: 1 }),
    };
    if (!this.#timer) return info;
    clearInterval(this.#timer);
    this.#draw("");
    await this.control.request("pipelines.report", info, IF_CONNECTED).catch(ignore);
    this.#tellCaller(info);
    return info;
  }

  #tick(): void {
    const info = this.#info();
    this.#draw(`${info.name}: ${progressNotes(info).join(" · ")}`);
    this.#tellCaller(info);
    if (this.#isReporting) return;
    this.#isReporting = true;
    const resume = info.output === null ? "" : " Run it again to resume.";
    void this.control
      .request("pipelines.report", info, { background: true, ...IF_CONNECTED })
      .then(
        ({ isCancelled }) =>
          isCancelled && this.cancel(troupeError("PIPELINE_CANCELLED", `The pipeline was cancelled.${resume}`)),
        ignore,
      )
      .finally(() => (this.#isReporting = false));
  }

  #tellCaller(info: PipelineInfo): void {
    try {
      this.options.onProgress?.(info);
    } catch (error) {
      this.cancel(error);
    }
  }

  #draw(line: string): void {
    if (!this.#isDrawn || !(line || this.#hasLine)) return;
    this.#hasLine = line !== "";
    // The figures are at the end, so that is the part to keep.
    process.stderr.write(CLEAR_LINE + plainText(line).slice(1 - (process.stderr.columns || 200)));
  }

  #info(): PipelineInfo {
    const fraction = this.#fraction;
    const gained = (fraction ?? 0) - this.#start.fraction;
    return {
      id: this.id,
      ...this.subject,
      state: "RUNNING",
      message: "",
      pid: process.pid,
      startedAtMs: this.#startedAtMs,
      endedAtMs: null,
      rowsIn: this.#rowsIn,
      rowsOut: this.rowsOut,
      resumedRows: this.#resumedRows,
      fraction,
      rowsPerS: this.#rate.perSecond,
      remainingS:
        gained > 0 ? (((1 - (fraction ?? 0)) / gained) * (performance.now() - this.#start.atMs)) / 1000 : null,
      warnings: [...this.#warnings.values()],
      ...this.details(),
    };
  }
}
