import { messageOf } from "../../runtime/base/thrown";
import { type Activity, WORKERS_SERIES } from "../../runtime/contracts/dashboard/activity";
import type { SweepRow, ToDashboard } from "../../runtime/contracts/dashboard/messages";
import type { TableName, TableView } from "../../runtime/contracts/dashboard/tables";
import type { JobState } from "../../runtime/contracts/jobs/status";
import { type Client, IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import { sweepRow } from "../../runtime/sdk/tools/sweep-table";
import { arrayNotes, groupJobs, type JobGroup } from "../../runtime/views/jobs";
import { joinNotes } from "../../runtime/views/notes";
import type { Folders } from "../folders";
import type { RuntimeState } from "../runtime-monitor";
import { cardsOf, seriesOf } from "./cards";
import { stripsOf } from "./strips";
import { actorTable, jobTable } from "./tables";

const MAX_SWEEPS = 200;
/** The runtime may thin its history out, so the page's copy is replaced this often. */
const REFRESH_MS = 60_000;
/** How long one update may read a sweep's rows from their jobs' folders. A large sweep fills in over a few updates. */
const READING_MS = 80;

type Post = (message: ToDashboard) => void;

/** What the user has chosen to see. */
export interface DashboardView extends Record<TableName, TableView> {
  rangeMs: number;
  /** The array to show in the sweep's table, if not the latest. */
  sweepId: string | undefined;
}

/** What the page has been sent of the history. */
interface SentHistory {
  /** The range and the series. If they change, the page needs all of the history anew. */
  readonly query: string;
  /** When the page last got all of it, and the time up to which it has got the rest since. */
  readonly wholeAtMs: number;
  readonly untilMs: number;
}

/** What the page has been sent of the array in its table. */
interface SentSweep {
  readonly id: string;
  /** The names of the parameters, by target, since the jobs of one array can have different targets. */
  readonly parameters: Map<string, string[]>;
  /** The state in which each job was last sent, by the job's id. */
  readonly sent: Map<string, JobState>;
}

/** Works out what one page of the dashboard has not been told yet. */
export class DashboardFeed {
  #runtimePid: number | undefined;
  #history: SentHistory | undefined;
  #table: SentSweep | undefined;
  #latestUpdate = Promise.resolve();

  constructor(private readonly folders: Folders) {}

  /** Updates take turns, since each builds on what the one before has sent. */
  update(view: DashboardView, post: Post): Promise<void> {
    this.#latestUpdate = this.#latestUpdate
      .then(() => this.#update({ ...view }, post))
      .catch((error: unknown) => {
        this.#runtimePid = undefined;
        const { state } = this.folders;
        if (state.kind !== "connected") return post(offline(state));
        post({ kind: "offline", reason: `The dashboard could not be updated: ${messageOf(error)}`, remedy: "logs" });
      });
    return this.#latestUpdate;
  }

  async #update(view: DashboardView, post: Post): Promise<void> {
    const { state, current } = this.folders;
    if (state.kind !== "connected" || !current) {
      this.#runtimePid = undefined;
      return post(offline(state));
    }
    const { status } = state;
    if (this.#runtimePid !== status.runtime.pid) {
      this.#runtimePid = status.runtime.pid;
      this.#history = undefined;
      this.#table = undefined;
    }
    const cards = cardsOf(status);
    const { rangeMs } = view;
    const { activity, isFirst } = await this.#newActivity(current.client, rangeMs, seriesOf(cards));

    const groups = groupJobs(status.jobs).reverse();
    const arrays = groups.filter(({ isArray }) => isArray);
    const chosen = arrays.find(({ id }) => id === view.sweepId) ?? arrays[0];
    const sweeps = arrays
      .filter((array, index) => index < MAX_SWEEPS || array === chosen)
      .map(({ id, jobs }) => ({ id, title: joinNotes([jobs[0].target, ...arrayNotes(jobs)]) }));
    const actors = actorTable(status, view.actors);
    const jobs = jobTable(status.jobs, view.jobs, activity.nowMs);
    const strips = stripsOf(groups, chosen);
    post({ kind: "frame", isFirst, frame: { ...activity, ...cards, rangeMs, actors, jobs, strips, sweeps } });
    if (chosen) return this.#updateTable(current.client, chosen, post);
    this.#table = undefined;
    post({ kind: "sweep", sweep: null, isFirst: true });
  }

  async #newActivity(
    { control }: Client,
    rangeMs: number,
    cardSeries: readonly string[],
  ): Promise<{ activity: Activity; isFirst: boolean }> {
    const series = [...cardSeries, WORKERS_SERIES];
    const query = JSON.stringify([rangeMs, series]);
    const sent = this.#history;
    const isCurrent = sent?.query === query && sent.untilMs - sent.wholeAtMs < REFRESH_MS;
    const sinceMs = isCurrent ? sent.untilMs : 0;
    // Waiting for a frozen runtime would leave the page showing that all is well.
    const activity = await control.unlessFrozen(
      control.request("dashboard.get", { sinceMs, rangeMs, series }, IF_CONNECTED),
    );
    const { nowMs } = activity;
    const wasClockSetBack = nowMs < sinceMs;
    this.#history = wasClockSetBack
      ? undefined
      : { query, wholeAtMs: isCurrent ? sent.wholeAtMs : nowMs, untilMs: nowMs };
    return { activity, isFirst: !isCurrent };
  }

  async #updateTable(client: Client, { id, jobs }: JobGroup, post: Post): Promise<void> {
    if (this.#table?.id !== id) this.#table = { id, parameters: new Map(), sent: new Map() };
    const { parameters, sent } = this.#table;
    const isFirst = sent.size === 0;
    const rows: SweepRow[] = [];
    const deadlineMs = performance.now() + READING_MS;
    for (const job of jobs) {
      if (sent.get(job.id) === job.state || performance.now() > deadlineMs) continue;
      // Asking fails for a job whose folder has been removed.
      const names =
        parameters.get(job.target) ??
        (await client.control.request("jobs.parameters", { id: job.id }, IF_CONNECTED).catch(() => undefined));
      if (names) parameters.set(job.target, names);
      sent.set(job.id, job.state);
      rows.push(sweepRow(client, job, names));
    }
    if (rows.length > 0) post({ kind: "sweep", sweep: { id, rows }, isFirst });
  }
}

function offline(state: RuntimeState): ToDashboard {
  if (state.kind === "starting") return { kind: "offline", reason: "Starting the runtime…" };
  if (state.kind !== "disconnected") return { kind: "offline", reason: "The runtime is not running.", remedy: "start" };
  // A frozen runtime cannot be asked to stop, or for its log. The reason says how to end it.
  return { kind: "offline", reason: state.reason, remedy: state.isFrozen ? undefined : "restart" };
}
