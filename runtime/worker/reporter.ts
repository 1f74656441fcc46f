import { ignore } from "../base/deferred";
import type { HostReport } from "../contracts/worker";
import type { HostServices } from "./host";

const REPORT_MS = 250;
const HURRY_PAUSE_MS = 1000;

/**
 * Keeps the runtime up to date on a host's figures. A call only sets a timer, if none is set, and the figures are
 * measured when that timer fires. So reporting costs a call next to nothing, and an idle host nothing at all.
 */
export class Reporter {
  #timer: NodeJS.Timeout | undefined;
  #hurriedMs = -Infinity;
  #lastReport = JSON.stringify({ mailbox: 0 });

  constructor(
    private readonly services: HostServices,
    private readonly measure: () => HostReport,
  ) {}

  /** Notes that the figures may have changed. */
  touch(): void {
    this.#timer ??= setTimeout(() => this.#report(), REPORT_MS);
  }

  /** Reports at once, unless it has done so a moment ago. So a storm of failures costs no more than other calls do. */
  hurry(): void {
    if (performance.now() - this.#hurriedMs < HURRY_PAUSE_MS) return;
    this.#hurriedMs = performance.now();
    void this.flush();
  }

  /** Reports at once, even if nothing has changed. Resolves once the runtime has the report, or has gone. */
  async flush(): Promise<void> {
    const report = this.measure();
    this.#lastReport = JSON.stringify(report);
    await this.services.report(report).catch(ignore);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #report(): void {
    const report = this.measure();
    const text = JSON.stringify(report);
    this.#timer = undefined;
    // Nothing touches the reporter when a call ends, so it keeps measuring until the mailbox is empty.
    if (report.mailbox) this.touch();
    // Requests are counted since the previous report, so an equal count is still news.
    if (text !== this.#lastReport || report.activity?.requests) this.services.report(report).catch(ignore);
    this.#lastReport = text;
  }
}
