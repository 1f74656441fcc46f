import { appendFileSync, closeSync, openSync, readSync, statSync } from "node:fs";
import type { MetricPoint, Metrics } from "../contracts/jobs/metrics";

// A job's metrics are a file with one `MetricPoint` on each line, as JSON. A number that JSON cannot hold is a string
// there, such as "NaN". Each line begins with its line break, so that a line which a kill has cut short spoils no other.

const PIECE_BYTES = 512 * 1024;
const LINE_BREAK = 0x0a;

/** The point is in the file when this returns, so it outlasts a cancellation or a crash of the process. */
export function appendMetrics(path: string, point: MetricPoint): void {
  const spelled = (_: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
  appendFileSync(path, `\n${JSON.stringify(point, spelled)}`, { mode: 0o600 });
}

/** All points that count, oldest first. */
export function readMetrics(path: string): readonly MetricPoint[] {
  const reader = new MetricsReader(path);
  while (reader.readMore());
  return reader.points;
}

/**
 * Follows a job's metrics while the file grows, and reads each line once.
 *
 * An attempt that logs a metric at a `step` which an earlier attempt had reached is doing that work again. So all that the
 * earlier attempts logged from there on is replaced. What they logged before stays, as do the metrics of a finished phase
 * that the new attempt skips. An attempt that can skip nothing replaces everything.
 */
export class MetricsReader {
  #points: MetricPoint[] = [];
  #last = new Map<string, number>();
  /** The metrics that the latest attempt has logged with a step. */
  readonly #stepped = new Set<string>();
  #offset = 0;

  constructor(private readonly path: string) {}

  /** The points that count, oldest first. */
  get points(): readonly MetricPoint[] {
    return this.#points;
  }

  /** The last value of each metric, in the order in which the metrics first appear. */
  get last(): Metrics {
    return Object.fromEntries(this.#last);
  }

  /** How much of the file has been read. The points change only when this does. */
  get bytesRead(): number {
    return this.#offset;
  }

  /** Reads one piece of what is new, so that a caller can yield within a long file. Says whether there is more. */
  readMore(): boolean {
    const size = statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
    if (size < this.#offset) this.#startOver();
    for (let length = PIECE_BYTES; this.#offset < size; length *= 2) {
      const isToEnd = this.#offset + length >= size;
      const piece = readPiece(this.path, this.#offset, Math.min(length, size - this.#offset));
      const lastBreak = Math.max(0, piece.lastIndexOf(LINE_BREAK));
      // A line that is longer than the piece needs a larger piece.
      if (lastBreak === 0 && !isToEnd) continue;
      // The last line may be unfinished, and is then read again the next time.
      const isWhole = parsePoint(piece.toString("utf8", lastBreak)) !== undefined;
      const end = isWhole ? piece.length : lastBreak;
      for (const line of piece.toString("utf8", 0, end).split("\n")) {
        const point = parsePoint(line);
        if (point) this.#add(point);
      }
      this.#offset += end;
      return !isToEnd;
    }
    return false;
  }

  #startOver(): void {
    this.#forgetPoints();
    this.#offset = 0;
  }

  #forgetPoints(): void {
    this.#points = [];
    this.#last.clear();
  }

  #add(point: MetricPoint): void {
    if (point.startsOver) this.#forgetPoints();
    if (point.startsOver && Object.keys(point.values).length === 0) return;
    if (point.attempt !== this.#points.at(-1)?.attempt) this.#stepped.clear();
    const { step } = point.values;
    if (step !== undefined) {
      for (const name in point.values) {
        if (name === "step" || this.#stepped.has(name)) continue;
        this.#stepped.add(name);
        this.#replaceEarlierAttempts(point.attempt, name, step);
      }
    }
    this.#points.push(point);
    this.#noteLast(point);
  }

  #replaceEarlierAttempts(attempt: number, name: string, step: number): void {
    const isRepeated = ({ values }: MetricPoint): boolean =>
      Object.hasOwn(values, name) && (values.step ?? NaN) >= step;
    const from = this.#points.findIndex((point) => point.attempt !== attempt && isRepeated(point));
    if (from < 0) return;
    this.#points = this.#points.filter((point, index) => index < from || point.attempt === attempt);
    this.#last = new Map();
    for (const point of this.#points) this.#noteLast(point);
  }

  #noteLast({ values }: MetricPoint): void {
    for (const name in values) this.#last.set(name, values[name] as number);
  }
}

function readPiece(path: string, position: number, length: number): Buffer {
  const descriptor = openSync(path, "r");
  try {
    const piece = Buffer.allocUnsafe(length);
    return piece.subarray(0, readSync(descriptor, piece, 0, length, position));
  } finally {
    closeSync(descriptor);
  }
}

/** Gives nothing for a line that is empty, or whose writing is unfinished. */
function parsePoint(line: string): MetricPoint | undefined {
  if (!line.endsWith("}}")) return undefined;
  try {
    const point = JSON.parse(line) as MetricPoint;
    const numbers: Record<string, unknown> = point.values;
    for (const name of Object.keys(numbers)) numbers[name] = Number(numbers[name]);
    return point;
  } catch {
    return undefined;
  }
}
