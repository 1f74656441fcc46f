import { isDeepStrictEqual } from "node:util";
import type { Clock, Timer } from "../../base/clock";
import {
  type Activity,
  type Range,
  type RuntimeEvent,
  SAMPLE_MS,
  WORKERS_SERIES,
} from "../../contracts/dashboard/activity";
import type { History } from "./history";
import { MAX_EVENTS } from "./kept-events";
import { END, type Figures, type Reading } from "./tier";

export interface RecorderSources {
  /** What each thing has done since the previous call, by the name of its series. */
  takeReadings(): Map<string, Reading>;
  takeEvents(): RuntimeEvent[];
  /** The CPU and memory of all processes, if they are being measured. */
  workerTotals(): Figures | undefined;
}

/** Readings that are further apart have a gap between them: the machine has slept, or its clock has been changed. */
const MAX_SILENCE_MS = 10_000;

/** Takes readings once a second, whether or not a dashboard is open, and passes on to the history those that are news. */
export class Recorder {
  /** The readings that the history takes to hold now. */
  #previous = new Map<string, Reading>();
  #readAtMs: number;
  #timer: Timer | undefined;

  constructor(
    private readonly history: History,
    private readonly sources: RecorderSources,
    private readonly clock: Clock,
  ) {
    this.#readAtMs = clock.epochMs();
    this.#tick();
  }

  /** What has happened in the range since `sinceMs`, to the series that are named or else to all. */
  async activity(
    range: Range,
    sinceMs: number,
    names?: readonly string[],
  ): Promise<Omit<Activity, "workers" | "workerCount">> {
    await this.history.settled();
    const nowMs = this.clock.epochMs();
    if (this.#hasSlept(nowMs)) this.#read();
    else this.#record(nowMs, []);
    const { archive } = this.history;
    archive.moveTo(nowMs);
    const tier = archive.tierOf(range);
    const startMs = nowMs - range.spanMs;
    // The steps just before `sinceMs` may have got their readings only since then.
    const fromMs = Math.max(startMs, Math.min(sinceMs, nowMs) - MAX_SILENCE_MS);
    const toMs = Math.min(nowMs, this.#readAtMs);
    const warnings = this.history.warnings;
    if (tier.cutAtMs > startMs) {
      const time = new Date(tier.cutAtMs).toLocaleString();
      warnings.push(`So much is busy that there is no room for all of this range. Charts and totals begin at ${time}.`);
    }
    if (tier.droppedAtMs > startMs) {
      warnings.push(
        "There is no room for all of this range, so things that had ended or were down have lost their charts.",
      );
    }
    if (archive.events.droppedAtMs > startMs) {
      warnings.push(
        `There were over ${MAX_EVENTS} events, so the most frequent were thinned out. See the runtime's log.`,
      );
    }
    return {
      nowMs,
      stepMs: range.stepMs,
      samples: (names ?? [...tier.series.keys()]).map((name) => [name, tier.samples(name, fromMs, toMs)]),
      events: archive.events.between(Math.max(startMs, sinceMs), nowMs),
      warnings,
    };
  }

  /** Takes the last readings, and closes the history. */
  stop(): Promise<void> {
    this.#timer?.cancel();
    this.#read();
    this.#pause();
    return this.history.close();
  }

  /** Readings are taken in the middle of each second, so that a timer that is a little late or early skips no step. */
  #tick(): void {
    this.#read();
    const delayMs = 1.5 * SAMPLE_MS - (this.clock.epochMs() % SAMPLE_MS);
    this.#timer = this.clock.after(delayMs, () => this.#tick());
  }

  #read(): void {
    const nowMs = this.clock.epochMs();
    if (this.#hasSlept(nowMs)) this.#pause();
    this.#readAtMs = nowMs;
    const readings = this.sources.takeReadings();
    const news = [...readings].filter(([name, reading]) => isNews(reading, this.#previous.get(name)));
    for (const name of this.#previous.keys()) if (!readings.has(name)) news.push([name, END]);
    this.#previous = readings;
    this.#record(nowMs, news);

    // Looking at the dashboard must not make an idle runtime write.
    const peaks = this.sources.workerTotals();
    if (!peaks) return;
    this.history.addUnsaved({
      kind: "change",
      atMs: nowMs,
      readings: [[WORKERS_SERIES, { ...END, peaks }]],
      events: [],
    });
  }

  #record(atMs: number, readings: [string, Reading][]): void {
    const events = this.sources.takeEvents();
    if (readings.length + events.length > 0) this.history.add({ kind: "change", atMs, readings, events });
  }

  #hasSlept(nowMs: number): boolean {
    return Math.abs(nowMs - this.#readAtMs) > MAX_SILENCE_MS;
  }

  #pause(): void {
    if (this.#previous.size > 0) this.history.add({ kind: "pause", atMs: this.#readAtMs });
    this.#previous = new Map();
  }
}

function isNews({ counts, levels }: Reading, previous: Reading | undefined): boolean {
  return Object.values(counts).some((amount) => amount > 0) || !isDeepStrictEqual(levels, previous?.levels);
}
