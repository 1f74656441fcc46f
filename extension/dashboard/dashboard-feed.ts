import { messageOf } from "../../runtime/base/thrown";
import { type Activity, WORKERS_SERIES } from "../../runtime/contracts/dashboard/activity";
import type { ToDashboard } from "../../runtime/contracts/dashboard/messages";
import type { CurveChoice } from "../../runtime/contracts/dashboard/sweep";
import type { TableName, TableView } from "../../runtime/contracts/dashboard/tables";
import { type Client, IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import { hasMetrics } from "../../runtime/sdk/tools/job-table";
import { arrayNotes, groupJobs, type JobGroup } from "../../runtime/views/jobs";
import { joinNotes } from "../../runtime/views/notes";
import type { Folders } from "../folders";
import type { RuntimeState } from "../runtime-monitor";
import { cardsOf, seriesOf } from "./cards";
import { stripsOf } from "./strips";
import { SweepFeed } from "./sweep-feed";
import { actorTable, jobTable } from "./tables";

const MAX_SWEEPS = 200;
/** This many of the latest single jobs are looked at for metrics, which earn them a place among the sweeps. */
const MAX_SINGLE_JOBS = 50;
/** The runtime may thin its history out, so the page's copy is replaced this often. */
const REFRESH_MS = 60_000;

type Post = (message: ToDashboard) => void;

/** What the user has chosen to see. */
export interface DashboardView extends Record<TableName, TableView> {
  rangeMs: number;
  /** The array to show in the sweep's table, if not the latest. */
  sweepId: string | undefined;
  curves: CurveChoice | undefined;
}

/** What the page has been sent of the history. */
interface SentHistory {
  /** The range and the series. If they change, the page needs all of the history anew. */
  readonly query: string;
  /** When the page last got all of it, and the time up to which it has got the rest since. */
  readonly wholeAtMs: number;
  readonly untilMs: number;
}

/** Works out what one page of the dashboard has not been told yet. */
export class DashboardFeed {
  #runtimePid: number | undefined;
  #history: SentHistory | undefined;
  #sweep: SweepFeed | undefined;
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
      this.#sweep = undefined;
    }
    const cards = cardsOf(status);
    const { rangeMs } = view;
    const { activity, isFirst } = await this.#newActivity(current.client, rangeMs, seriesOf(cards));

    const groups = groupJobs(status.jobs).reverse();
    const offered = sweepsAmong(current.client, groups);
    const chosen = offered.find(({ id }) => id === view.sweepId) ?? offered[0];
    const sweeps = offered
      .filter((group, index) => index < MAX_SWEEPS || group === chosen)
      .map(({ id, jobs }) => ({ id, title: joinNotes([jobs[0].target, ...arrayNotes(jobs)]) }));
    const actors = actorTable(status, view.actors);
    const jobs = jobTable(status.jobs, view.jobs, activity.nowMs);
    const strips = stripsOf(groups, chosen);
    post({ kind: "frame", isFirst, frame: { ...activity, ...cards, rangeMs, actors, jobs, strips, sweeps } });
    if (chosen) {
      if (this.#sweep?.id !== chosen.id) this.#sweep = new SweepFeed(current.client, chosen.id);
      return this.#sweep.update(chosen, view.curves, post);
    }
    this.#sweep = undefined;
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
}

/** The arrays, and after them the single jobs that have curves to show. `groups` has the latest first. */
function sweepsAmong(client: Client, groups: readonly JobGroup[]): JobGroup[] {
  const singles = groups.filter(({ isArray, jobs }) => !isArray && !jobs[0].isDebugRun).slice(0, MAX_SINGLE_JOBS);
  return [...groups.filter(({ isArray }) => isArray), ...singles.filter(({ id }) => hasMetrics(client, id))];
}

function offline(state: RuntimeState): ToDashboard {
  if (state.kind === "starting") return { kind: "offline", reason: "Starting the runtime…" };
  if (state.kind !== "disconnected") return { kind: "offline", reason: "The runtime is not running.", remedy: "start" };
  // A frozen runtime cannot be asked to stop, or for its log. The reason says how to end it.
  return { kind: "offline", reason: state.reason, remedy: state.isFrozen ? undefined : "restart" };
}
