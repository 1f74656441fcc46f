import { messageOf } from "../../runtime/base/thrown";
import { count } from "../../runtime/base/words";
import type { DeploymentCard, Frame, JobBar, SweepRow, ToDashboard } from "../../runtime/contracts/dashboard/messages";
import type { JobInfo, JobState } from "../../runtime/contracts/jobs/status";
import type { Status } from "../../runtime/contracts/status";
import type { Client } from "../../runtime/sdk/client";
import { IF_CONNECTED } from "../../runtime/sdk/control/control";
import { sweepRow } from "../../runtime/sdk/tools/sweep-table";
import { arrayNotes, groupJobs, type JobGroup } from "../../runtime/views/jobs";
import type { Folders } from "../folders";

const MAX_BARS = 300;
const MAX_SWEEPS = 50;
const MAX_ENDED_PIPELINES = 2;
/** Each row of a sweep is read from its job's folder. A large one fills in over a few rounds, and holds nothing up. */
const READING_MS = 80;

type Post = (message: ToDashboard) => void;

/** The array whose table the page has. */
interface Table {
  readonly id: string;
  /** By target, as a batch can mix them. */
  readonly parameters: Map<string, string[]>;
  readonly sent: Map<string, JobState>;
}

/** Works out what one page of the dashboard has not been told yet. */
export class DashboardFeed {
  #runtimePid: number | undefined;
  #sinceMs = 0;
  #table: Table | undefined;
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
      return post({
        kind: "offline",
        reason: state.kind === "disconnected" ? state.reason : "The runtime is not running.",
      });
    }
    const { status } = state;
    const isFirst = this.#runtimePid !== status.runtime.pid;
    if (isFirst) [this.#sinceMs, this.#table] = [0, undefined];
    const activity = await current.client.control.request("dashboard.get", { sinceMs: this.#sinceMs }, IF_CONNECTED);
    [this.#sinceMs, this.#runtimePid] = [activity.nowMs, status.runtime.pid];
    const arrays = groupJobs(status.jobs)
      .filter(({ isArray }) => isArray)
      .reverse();
    const chosen = arrays.find(({ id }) => id === sweepId) ?? arrays[0];
    const sweeps = arrays
      .filter((array, index) => index < MAX_SWEEPS || array === chosen)
      .map(({ id, jobs }) => ({ id, title: [jobs[0].target, ...arrayNotes(jobs)].join(" · ") }));
    post({ kind: "frame", isFirst, frame: { ...activity, ...partsOf(status), sweeps } });
    if (chosen) await this.#updateTable(current.client, chosen, post);
    else post({ kind: "sweep", sweep: null });
  }

  async #updateTable(client: Client, { id, jobs }: JobGroup, post: Post): Promise<void> {
    if (this.#table?.id !== id) this.#table = { id, parameters: new Map(), sent: new Map() };
    const { parameters, sent } = this.#table;
    const rows = [] as SweepRow[];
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
  const deployments = applications.flatMap((application) =>
    application.deployments.map(
      ({ name, status, message, metrics: { requests, errors, batchSizes } }, index): DeploymentCard => ({
        row: `deployment/${application.name}#${name}`,
        status,
        message,
        batchSizes,
        name: name === application.name ? name : `${application.name} › ${name}`,
        notes: [
          ...(index === 0 ? [application.route] : []),
          count(requests, "request"),
          ...(errors > 0 ? [count(errors, "error")] : []),
        ],
      }),
    ),
  );
  const ended = pipelines.filter(({ state }) => state !== "RUNNING").slice(-MAX_ENDED_PIPELINES);
  return {
    deployments,
    pipelines: [...pipelines.filter(({ state }) => state === "RUNNING"), ...ended.reverse()],
    jobs: jobs
      .flatMap(barOf)
      .sort((a, b) => a.startedAtMs - b.startedAtMs)
      .slice(-MAX_BARS),
  };
}

function barOf({ id, target, label, state, startedAtMs, endedAtMs }: JobInfo): JobBar[] {
  return startedAtMs === null
    ? []
    : [{ id, title: label ? `${target}(${label})` : target, state, startedAtMs, endedAtMs }];
}
