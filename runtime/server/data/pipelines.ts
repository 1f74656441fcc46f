import { rm } from "node:fs/promises";
import { ignore } from "../../base/deferred";
import type { Result } from "../../contracts/control";
import type { PipelineInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { Session } from "../control/session";
import type { Services } from "../services";

const MAX_ENDED = 20;

interface Running {
  readonly session: Session;
  readonly disown: () => void;
  isCancelled: boolean;
}

/** The pipelines that programs are driving, and the latest that ended with something to show for it. */
export class Pipelines {
  readonly #all = new Map<string, PipelineInfo>();
  readonly #running = new Map<string, Running>();

  constructor(private readonly services: Services) {
    for (const info of services.store.all("pipelines")) this.#all.set(info.id, info);
  }

  /** Each report is complete, so a driver needs to do nothing about a runtime that has restarted. */
  async report(info: PipelineInfo, session: Session): Promise<Result<"pipelines.report">> {
    const { id } = info;
    if (info.state !== "RUNNING") await this.#end(info);
    else {
      if (this.#running.get(id)?.session !== session) this.#begin(info, session);
      this.#all.set(id, info);
      this.services.changes.notify();
    }
    return { isCancelled: this.#running.get(id)?.isCancelled ?? false };
  }

  /** Its driver hears of it with its next report. */
  cancel(id: string): void {
    const running = this.#running.get(id);
    if (running) running.isCancelled = true;
  }

  /** Forgets a run that has ended. What it wrote stays. */
  async remove(id: string): Promise<void> {
    if (this.#running.has(id) || !this.#all.delete(id)) return;
    this.services.changes.notify();
    await this.services.store.remove("pipelines", id);
    await rm(this.services.workspace.pipelineFolder(id), { recursive: true, force: true });
  }

  status(): PipelineInfo[] {
    return [...this.#all.values()];
  }

  #begin({ id, output }: PipelineInfo, session: Session): void {
    const rivals = this.status().filter((other) => other.id !== id && output !== null && other.output === output);
    const active = rivals.find((other) => this.#running.has(other.id));
    if (active) {
      const message = `Process ${active.pid} is writing ${output ?? ""} already. Wait for it, or cancel it.`;
      throw troupeError("OUTPUT_BUSY", message);
    }
    for (const rival of rivals) this.remove(rival.id).catch(ignore);

    this.#running.get(id)?.disown();
    const disown = session.own(() => {
      const advice = output === null ? "" : " Run it again to resume.";
      const ending = {
        state: "FAILED",
        message: `Its program ended before it did.${advice}`,
        endedAtMs: Date.now(),
      } as const;
      void this.#end({ ...(this.#all.get(id) as PipelineInfo), ...ending });
    });
    this.#running.set(id, { session, disown, isCancelled: false });
  }

  async #end(info: PipelineInfo): Promise<void> {
    const { id, output, failedRows } = info;
    this.#running.get(id)?.disown();
    this.#running.delete(id);
    // A mere look at the data, such as `take` or `count`, leaves no trace.
    const isKept = output !== null || failedRows > 0;
    // It goes to the end of the list, since those that ended first are dropped first.
    this.#all.delete(id);
    if (isKept) this.#all.set(id, info);
    this.services.changes.notify();
    const old = this.status()
      .filter((other) => !this.#running.has(other.id))
      .slice(0, -MAX_ENDED);
    await Promise.allSettled([
      isKept && this.services.store.put("pipelines", info),
      ...old.map((other) => this.remove(other.id)),
    ]);
  }
}
