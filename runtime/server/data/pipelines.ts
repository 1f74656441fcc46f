import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { ignore } from "../../base/deferred";
import type { Result } from "../../contracts/control";
import { pipelineId } from "../../contracts/data/methods";
import type { PipelineInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { LogSource } from "../../contracts/runtime";
import type { Session } from "../control/session";
import type { Services } from "../services";
import { pipelineLog } from "./pipeline-logs";

/** How many ended runs are remembered. */
const MAX_ENDED = 20;

interface ActiveRun {
  /** The connection of the run's driver. If it closes, the run has failed. */
  readonly session: Session;
  /** Stops listening for that connection's end, once the run has ended by itself. */
  readonly disown: () => void;
  isCancelled: boolean;
}

/**
 * The runs that programs are driving, and the latest ended runs that wrote a file or had failed rows. The runtime runs
 * no part of a pipeline: it only keeps each driver's last report, and lets one run at a time write a given file.
 */
export class Pipelines {
  readonly #all = new Map<string, PipelineInfo>();
  readonly #running = new Map<string, ActiveRun>();

  constructor(private readonly services: Services) {
    for (const info of services.store.all("pipelines")) this.#all.set(info.id, info);
  }

  /** Each report is complete, so a driver needs to do nothing about a runtime that has restarted. */
  async report(info: PipelineInfo, session: Session): Promise<Result<"pipelines.report">> {
    const { id } = info;
    if (info.state === "RUNNING") {
      if (this.#running.get(id)?.session !== session) this.#begin(info, session);
      this.#all.set(id, info);
      this.services.changes.notify();
    } else {
      await this.#end(info);
    }
    return { isCancelled: this.#running.get(id)?.isCancelled ?? false };
  }

  /** The run's driver learns of the cancellation from the answer to its next report. */
  cancel(id: string): void {
    const running = this.#running.get(id);
    if (running) running.isCancelled = true;
  }

  /** Forgets a run that has ended. The file that the run wrote stays. */
  async remove(id: string): Promise<void> {
    if (this.#running.has(id) || !this.#all.has(id)) return;
    await this.services.store.remove("pipelines", id);
    this.#all.delete(id);
    this.services.changes.notify();
    this.services.logs.remove(pipelineLog(id));
    await rm(this.services.workspace.pipelineFolder(id), { recursive: true, force: true });
  }

  status(): PipelineInfo[] {
    return [...this.#all.values()];
  }

  /** A run that has left no report, as a `count` does, still has its log until the next clean-up. */
  logsOf(id: string): LogSource[] {
    if (!pipelineId.safeParse(id).success) return [];
    const path = this.services.logs.path(pipelineLog(id));
    return this.#all.has(id) || existsSync(path) ? [{ label: "", path, isComplete: !this.#running.has(id) }] : [];
  }

  #begin({ id, output }: PipelineInfo, session: Session): void {
    const sameOutput = this.status().filter((other) => other.id !== id && output !== null && other.output === output);
    const active = sameOutput.find((other) => this.#running.has(other.id));
    if (active) {
      const message = `Process ${active.pid} is writing ${output ?? ""} already. Wait for it, or cancel it.`;
      throw troupeError("OUTPUT_BUSY", message);
    }
    // The new run replaces the file, so the reports of earlier writes no longer describe it.
    for (const earlier of sameOutput) this.remove(earlier.id).catch(ignore);

    this.#running.get(id)?.disown();
    const disown = session.own(() => {
      const advice = output === null ? "" : " Run it again to resume.";
      const message = `Its program ended before it did.${advice}`;
      const lastReport = this.#all.get(id) as PipelineInfo;
      void this.#end({ ...lastReport, state: "FAILED", message, endedAtMs: Date.now() });
    });
    this.#running.set(id, { session, disown, isCancelled: false });
  }

  async #end(info: PipelineInfo): Promise<void> {
    const { id, output, failedRows } = info;
    this.#running.get(id)?.disown();
    this.#running.delete(id);
    // A mere look at the data, such as `take` or `count`, leaves no trace.
    const isKept = output !== null || failedRows > 0;
    // The run moves to the end of the map, since the runs that ended first are dropped first.
    this.#all.delete(id);
    if (isKept) this.#all.set(id, info);
    this.services.changes.notify();

    const ended = this.status().filter((other) => !this.#running.has(other.id));
    const saved = isKept ? this.services.store.put("pipelines", info) : undefined;
    const removed = ended.slice(0, -MAX_ENDED).map((other) => this.remove(other.id));
    await Promise.allSettled([saved, ...removed]);
  }
}
