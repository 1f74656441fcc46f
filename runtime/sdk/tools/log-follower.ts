import type { Params } from "../../contracts/control";
import type { LogSource } from "../../contracts/runtime";
import { LogReader } from "../../storage/log-reader";
import type { Control } from "../control/control";

export interface LogLine {
  /** Empty where the log is the only one. */
  readonly label: string;
  readonly text: string;
}

/** Reads the logs of one thing as they grow. Where there are several, as for replicas, each line has its log's label. */
export class LogFollower {
  /** By path. */
  readonly #logs = new Map<string, { label: string; reader: LogReader; partialLine: string }>();

  /** `backlogBytes` limits how much is read of what each log holds already. */
  constructor(private readonly backlogBytes = Infinity) {}

  include(sources: readonly LogSource[]): void {
    for (const { label, path } of sources) {
      if (this.#logs.has(path)) continue;
      this.#logs.set(path, { label, reader: new LogReader(path, this.backlogBytes), partialLine: "" });
    }
  }

  /** Includes the logs of replicas that have started meanwhile, and says whether more may come. Starts no runtime. */
  async refresh(control: Control, query: Params<"logs.find">): Promise<boolean> {
    const socket = await control.attach();
    // The files outlast the runtime, and the workers of the next runtime will write to them again.
    if (!socket || socket.isStopping) return true;
    const sources = await socket.request("logs.find", query).catch(() => []);
    this.include(sources);
    return !sources.every(({ isComplete }) => isComplete) || !socket.isOpen;
  }

  /** Like `readLines`, as one text. With `raw`, the lines have no labels. */
  read({ final = false, raw = false } = {}): string {
    const lines = this.readLines({ final });
    return lines.map(({ label, text }) => (label && !raw ? `[${label}] ${text}\n` : `${text}\n`)).join("");
  }

  /** The lines written since the last read. An unfinished line is held back until the `final` read. */
  readLines({ final = false } = {}): LogLine[] {
    return [...this.#logs.values()].flatMap((log) => {
      const lines = (log.partialLine + log.reader.read()).split("\n");
      log.partialLine = lines.pop() ?? "";
      if (final && log.partialLine) lines.push(log.partialLine);
      return lines.map((text) => ({ label: log.label, text }));
    });
  }
}
