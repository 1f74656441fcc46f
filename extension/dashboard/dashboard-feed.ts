import { messageOf } from "../../runtime/base/thrown";
import { count } from "../../runtime/base/words";
import type { DeploymentCard, Frame, JobBar, SweepRow, ToDashboard } from "../../runtime/contracts/dashboard/messages";
import type { ApplicationInfo } from "../../runtime/contracts/deployments/status";
import type { JobInfo, JobState } from "../../runtime/contracts/jobs/status";
import type { Status } from "../../runtime/contracts/status";
import { type Client, IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import { sweepRow } from "../../runtime/sdk/tools/sweep-table";
import { arrayNotes, groupJobs, type JobGroup } from "../../runtime/views/jobs";
import { applicable, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import type { Folders } from "../folders";

const MAX_BARS = 300;
const MAX_SWEEPS = 50;
const MAX_ENDED_PIPELINES = 2;
/** How long one update may read a sweep's rows from their jobs' folders. A large sweep fills in over a few updates. */
const READING_MS = 80;

type Post = (message: ToDashboard) => void;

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
  #sinceMs = 0;
  #table: SentSweep | undefined;
  #isUpdating = false;

  constructor(private readonly folders: Folders) {}

  async update(sweepId: string | undefined, post: Post): Promise<void> {
    if (this.#isUpdating) return;
    this.#isUpdating = true;
    await this.#update(sweepId, post).catch((error: unknown) => {
      this.#runtimePid = undefined;
      post({ kind: "offline", reason: messageOf(error) });
    });
    this.#isUpdating = false;
  }

  async #update(sweepId: string | undefined, post: Post): Promise<void> {
    const { state, current } = this.folders;
    if (state.kind !== "connected" || !current) {
      this.#runtimePid = undefined;
      const reason = state.kind === "disconnected" ? state.reason : "The runtime is not running.";
      return post({ kind: "offline", reason });
    }
    const { status } = state;
    const isFirst = this.#runtimePid !== status.runtime.pid;
    if (isFirst) {
      this.#sinceMs = 0;
      this.#table = undefined;
    }
    const activity = await current.client.control.request("dashboard.get", { sinceMs: this.#sinceMs }, IF_CONNECTED);
    this.#sinceMs = activity.nowMs;
    this.#runtimePid = status.runtime.pid;
    const arrays = groupJobs(status.jobs)
      .filter(({ isArray }) => isArray)
      .reverse();
    const chosen = arrays.find(({ id }) => id === sweepId) ?? arrays[0];
    const sweeps = arrays
      .filter((array, index) => index < MAX_SWEEPS || array === chosen)
      .map(({ id, jobs }) => ({ id, title: joinNotes([jobs[0].target, ...arrayNotes(jobs)]) }));
    post({ kind: "frame", isFirst, frame: { ...activity, ...partsOf(status), sweeps } });
    if (chosen) await this.#updateTable(current.client, chosen, post);
    else post({ kind: "sweep", sweep: null });
  }

  async #updateTable(client: Client, { id, jobs }: JobGroup, post: Post): Promise<void> {
    if (this.#table?.id !== id) this.#table = { id, parameters: new Map(), sent: new Map() };
    const { parameters, sent } = this.#table;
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
    if (rows.length > 0) post({ kind: "sweep", sweep: { id, rows } });
  }
}

function partsOf({ applications, pipelines, jobs }: Status): Pick<Frame, "deployments" | "pipelines" | "jobs"> {
  const running = pipelines.filter(({ state }) => state === "RUNNING");
  const ended = pipelines.filter(({ state }) => state !== "RUNNING").slice(-MAX_ENDED_PIPELINES);
  const bars = jobs.flatMap(barOf).sort((a, b) => a.startedAtMs - b.startedAtMs);
  return {
    deployments: applications.flatMap(cardsOf),
    pipelines: [...running, ...ended.reverse()],
    jobs: bars.slice(-MAX_BARS),
  };
}

/** Only the first deployment takes the application's HTTP requests, so only its card shows the route. */
function cardsOf(application: ApplicationInfo): DeploymentCard[] {
  return application.deployments.map(({ name, status, message, metrics }, index) => ({
    row: rowId.deployment(application.name, name),
    name: name === application.name ? name : `${application.name} › ${name}`,
    status,
    message,
    notes: applicable([
      index === 0 && application.route,
      count(metrics.requests, "request"),
      metrics.errors > 0 && count(metrics.errors, "error"),
    ]),
    batchSizes: metrics.batchSizes,
  }));
}

/** A job that has not started has no bar. */
function barOf({ id, target, label, state, startedAtMs, endedAtMs }: JobInfo): JobBar[] {
  if (startedAtMs === null) return [];
  return [{ id, title: label ? `${target}(${label})` : target, state, startedAtMs, endedAtMs }];
}
