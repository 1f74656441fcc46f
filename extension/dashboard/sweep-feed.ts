import { setImmediate } from "node:timers/promises";
import type { ToDashboard } from "../../runtime/contracts/dashboard/messages";
import { type CurveChoice, MAX_CURVES, type SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import { type Client, IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import { CaseReader, catchUp, type MetricsReader, metricsReaderOf } from "../../runtime/sdk/tools/job-table";
import { curveOf } from "../../runtime/views/job-table/curve";
import type { JobGroup } from "../../runtime/views/jobs";
import { rowId } from "../../runtime/views/row-ids";
import { sweepRow } from "./sweep-row";

/** How long one update may read rows from their jobs' folders. A large sweep fills in over a few updates. */
const READING_MS = 1000;
/** Decoding a larger file would hold up the editor's other extensions. The export reads it all the same. */
const MAX_FILE_BYTES = 8 * 2 ** 20;

type Post = (message: ToDashboard) => void;

/** Works out what one page has not been told yet of one sweep. */
export class SweepFeed {
  readonly #reader: CaseReader;
  /** The `versionOf` each job as its row was last sent, and how much of its metrics that row had, by the job's id. */
  readonly #sent = new Map<string, { readonly version: string; readonly metricBytes: number }>();
  /** The metrics of the jobs that are running or have a curve, so that no line of theirs is read twice. */
  readonly #metrics = new Map<string, MetricsReader>();
  /** Tells the curves that were last sent from any others. */
  #curvesVersion = "";

  constructor(
    private readonly client: Client,
    readonly id: string,
  ) {
    const { control } = client;
    this.#reader = new CaseReader(client, {
      maxFileBytes: MAX_FILE_BYTES,
      parametersOf: (job) => control.unlessFrozen(control.request("jobs.parameters", { id: job }, IF_CONNECTED)),
    });
  }

  async update({ isArray, jobs }: JobGroup, choice: CurveChoice | undefined, post: Post): Promise<void> {
    const { id } = this;
    const isFirst = this.#sent.size === 0;
    const rows = await this.#changedRows(jobs);
    const row = isArray ? rowId.array(id) : rowId.job(id);
    if (rows.length > 0) post({ kind: "sweep", sweep: { id, row, total: jobs.length, rows }, isFirst });

    const charted = choice?.sweepId === id ? choice.jobs.filter((job) => this.#sent.has(job)).slice(0, MAX_CURVES) : [];
    if (choice?.sweepId === id) await this.#updateCurves(charted, choice.metric, post);
    const followed = new Set([...charted, ...jobs.filter(({ state }) => state === "RUNNING").map((job) => job.id)]);
    for (const job of this.#metrics.keys()) {
      if (!followed.has(job)) this.#metrics.delete(job);
    }
  }

  /** Jobs whose state has changed come first, so that many running jobs cannot use up all of the time. */
  async #changedRows(jobs: readonly JobInfo[]): Promise<SweepRow[]> {
    const isSent = (job: JobInfo): boolean => this.#sent.get(job.id)?.version === versionOf(job);
    const due = [
      ...jobs.filter((job) => !isSent(job)),
      ...jobs.filter((job) => job.state === "RUNNING" && isSent(job)),
    ];
    const rows: SweepRow[] = [];
    const deadlineMs = performance.now() + READING_MS;
    for (const job of due) {
      if (performance.now() > deadlineMs) break;
      const metrics = this.#metricsOf(job.id);
      if (isSent(job) && !(await hasGrown(metrics, this.#sent.get(job.id)?.metricBytes))) continue;
      rows.push(sweepRow(job, await this.#reader.read(job, metrics)));
      this.#sent.set(job.id, { version: versionOf(job), metricBytes: metrics.bytesRead });
      await setImmediate();
    }
    return rows;
  }

  async #updateCurves(jobs: readonly string[], metric: string, post: Post): Promise<void> {
    const readers = jobs.map((id) => ({ id, metrics: this.#metricsOf(id) }));
    for (const { metrics } of readers) await hasGrown(metrics, undefined);
    const version = JSON.stringify([metric, readers.map(({ id, metrics }) => [id, metrics.bytesRead])]);
    if (version === this.#curvesVersion) return;
    const curves = [];
    for (const { id, metrics } of readers) {
      curves.push(curveOf(id, metrics.points, metric));
      await setImmediate();
    }
    this.#curvesVersion = version;
    post({ kind: "curves", curves: { metric, curves } });
  }

  #metricsOf(id: string): MetricsReader {
    const metrics = this.#metrics.get(id) ?? metricsReaderOf(this.client, id);
    this.#metrics.set(id, metrics);
    return metrics;
  }
}

/** A job that is retried may be back in the state that it had by the next update, so the state alone would not do. */
function versionOf({ state, attempt, endedAtMs, message }: JobInfo): string {
  return `${state} ${attempt} ${endedAtMs ?? ""} ${message}`;
}

/** Reads what is new. A file that cannot be read counts as changed, so that the job's row comes to say what is wrong. */
function hasGrown(metrics: MetricsReader, bytesBefore: number | undefined): Promise<boolean> {
  return catchUp(metrics).then(
    () => metrics.bytesRead !== bytesBefore,
    () => true,
  );
}
