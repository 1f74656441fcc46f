import { RUN_MARK, START_OF_RUN_MARK } from "../../contracts/data/run-marks";
import type { LogWriter } from "../logs";

/**
 * Takes one pool worker's output. All of it goes to the pool's log, and what the worker prints for a pipeline also
 * goes to the log of that run.
 *
 * The worker's two streams arrive mixed, and one may be ahead of the other. That is why the text before a mark goes to
 * the run that the mark itself names, and not to the run of the latest mark.
 */
export class PoolLogWriter implements LogWriter {
  /** The run that the latest mark has turned to. */
  #runId = "";
  #runLog: { readonly id: string; readonly writer: LogWriter } | undefined;
  /** The end of the last chunk, if the next chunk may complete it to a mark. */
  #held = "";

  constructor(
    private readonly poolLog: LogWriter,
    private readonly openRunLog: (id: string) => LogWriter,
  ) {}

  write(chunk: Uint8Array): void {
    if (this.#held === "" && !chunk.includes(0)) return this.#pass(chunk, this.#runId);
    // Latin-1 keeps every byte as it is.
    const text = this.#held + Buffer.from(chunk).toString("latin1");
    let start = 0;
    for (const { 0: mark, 1: before = "", 2: after = "", index } of text.matchAll(RUN_MARK)) {
      this.#passText(text.slice(start, index), before);
      this.#runId = after;
      start = index + mark.length;
    }
    const rest = text.slice(start);
    this.#held = START_OF_RUN_MARK.exec(rest)?.[0] ?? "";
    this.#passText(rest.slice(0, rest.length - this.#held.length), this.#runId);
  }

  close(): void {
    this.#passText(this.#held, this.#runId);
    this.#runLog?.writer.close();
    this.poolLog.close();
  }

  #passText(text: string, runId: string): void {
    if (text !== "") this.#pass(Buffer.from(text, "latin1"), runId);
  }

  #pass(bytes: Uint8Array, runId: string): void {
    this.poolLog.write(bytes);
    if (runId === "") return;
    if (this.#runLog?.id !== runId) {
      this.#runLog?.writer.close();
      this.#runLog = { id: runId, writer: this.openRunLog(runId) };
    }
    this.#runLog.writer.write(bytes);
  }
}
