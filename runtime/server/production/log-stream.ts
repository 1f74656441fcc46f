import { NEWLINE, WholeLines } from "../../base/whole-lines";
import type { LogWriter } from "../logs";

export type LogFormat = "text" | "json";

/** What a line of the runtime's own has in the format `json`, besides its time, source and message. */
export interface LogFields {
  readonly event: "ready" | "failed";
  readonly url?: string;
  readonly code?: string | undefined;
}

const RUNTIME_SOURCE = "runtime";

/** Merges the logs of all sources into one stream of whole lines. A line that is a JSON object passes byte for byte. */
export class LogStream {
  constructor(
    private readonly format: LogFormat,
    private readonly write: (lines: Buffer) => void,
  ) {}

  /** For the output of one process. Closing the writer ends a line that the process has left unfinished. */
  open(source: string): LogWriter {
    const lines = new WholeLines((chunk) => this.write(this.#formatLines(source, chunk)));
    return { write: (chunk) => lines.write(chunk), close: () => lines.flush() };
  }

  /** For a message of the runtime's own. In the format `json`, a message of several lines is still one object. */
  say(message: string, fields?: LogFields): void {
    const lines =
      this.format === "json"
        ? [toRecord(RUNTIME_SOURCE, message, fields)]
        : message.split("\n").map((line) => `[${RUNTIME_SOURCE}] ${line}\n`);
    this.write(Buffer.from(lines.join("")));
  }

  #formatLines(source: string, chunk: Buffer): Buffer {
    const prefix = Buffer.from(`[${source}] `);
    const parts: Buffer[] = [];
    for (let start = 0; start < chunk.length;) {
      const line = chunk.subarray(start, chunk.indexOf(NEWLINE, start) + 1);
      const text = line.toString();
      if (isJsonObject(text)) parts.push(line);
      else if (this.format === "text") parts.push(prefix, line);
      else parts.push(Buffer.from(toRecord(source, text.replace(/\r?\n$/, ""))));
      start += line.length;
    }
    return Buffer.concat(parts);
  }
}

function toRecord(source: string, message: string, fields?: LogFields): string {
  return `${JSON.stringify({ time: new Date().toISOString(), source, message, ...fields })}\n`;
}

function isJsonObject(line: string): boolean {
  // A parse that fails is slow, and most other lines, such as Node's `{ a: 1 }`, show at once that they are no JSON.
  if (!/^\s*\{\s*["}]/.test(line)) return false;
  try {
    JSON.parse(line);
    return true;
  } catch {
    return false;
  }
}
