import { ignore } from "../base/deferred";
import type { HostReport } from "../contracts/worker";
import type { HostServices } from "./host";

const REPORT_MS = 250;

/** Keeps the runtime up to date on a host's figures. It costs a call next to nothing, and an idle host nothing at all. */
export class Reporter {
  #timer: NodeJS.Timeout | undefined;
  #last = JSON.stringify({ mailbox: 0 });

  constructor(
    private readonly services: HostServices,
    private readonly measure: () => HostReport,
  ) {}

  /** The figures may have changed. */
  touch(): void {
    this.#timer ??= setTimeout(() => this.#report(), REPORT_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #report(): void {
    const report = this.measure();
    const text = JSON.stringify(report);
    this.#timer = undefined;
    if (report.mailbox) this.touch();
    if (text !== this.#last || report.activity?.requests) this.services.report(report).catch(ignore);
    this.#last = text;
  }
}
