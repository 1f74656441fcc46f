import { RANGES, type Range, type RuntimeEvent } from "../../contracts/dashboard/activity";
import { KeptEvents } from "./kept-events";
import { type Point, type Reading, Tier } from "./tier";

/** What the history's file holds. A kind that this release does not know is passed over. */
export type Entry = Happening | SnapshotPart;

export type Happening =
  /** A runtime has started. `crash` says when the one before it was last alive, if that one crashed. */
  | {
      readonly kind: "start";
      readonly atMs: number;
      readonly pid: number;
      readonly crash?: { readonly pid: number; readonly atMs: number } | undefined;
    }
  | {
      readonly kind: "change";
      readonly atMs: number;
      readonly readings: readonly (readonly [series: string, reading: Reading])[];
      readonly events: readonly RuntimeEvent[];
    }
  /** Nothing is measured from here on, because the runtime stops or its machine sleeps. */
  | { readonly kind: "pause"; readonly atMs: number };

/** The parts of a snapshot add to what an archive has, so a later history can be put after an earlier one. */
type SnapshotPart =
  | {
      readonly kind: "summary";
      readonly atMs: number;
      readonly pid: number;
      readonly events: RuntimeEvent[];
      readonly droppedAtMs: number;
    }
  | {
      readonly kind: "points";
      readonly rangeMs: number;
      readonly cutAtMs: number;
      readonly droppedAtMs: number;
      readonly series: string;
      readonly points: Point[];
    };

/** A clock that is set back by less than this is only waited for. */
const CLOCK_TOLERANCE_MS = 2000;

/** The history in memory, as it follows from a sequence of entries. Nothing in it lies after `#latestMs`. */
export class Archive {
  readonly events = new KeptEvents();
  readonly #tiers = RANGES.map((range) => new Tier(range));
  #latestMs = 0;
  /** The runtime that made the latest entry. */
  #pid = 0;

  tierOf(range: Range): Tier {
    return this.#tiers.find((tier) => tier.range === range) as Tier;
  }

  apply(entry: Entry): void {
    switch (entry.kind) {
      case "start": {
        // An idle runtime writes nothing, so only its successor can say for how long it was there.
        const lastAliveMs = entry.crash?.pid === this.#pid ? entry.crash.atMs : 0;
        this.#endAll(lastAliveMs);
        this.#pid = entry.pid;
        return this.moveTo(entry.atMs);
      }
      case "change":
        this.moveTo(entry.atMs);
        for (const tier of this.#tiers) {
          for (const [series, reading] of entry.readings) tier.add(series, this.#latestMs, reading);
          tier.trim(this.#latestMs);
        }
        return this.events.add(entry.events, this.#latestMs);
      case "pause":
        return this.#endAll(entry.atMs);
      case "summary":
        this.moveTo(entry.atMs);
        this.#pid = entry.pid;
        this.events.droppedAtMs = Math.max(this.events.droppedAtMs, entry.droppedAtMs);
        return this.events.add(entry.events, this.#latestMs);
      case "points": {
        const tier = this.#tiers.find(({ range }) => range.spanMs === entry.rangeMs);
        if (!tier) return;
        tier.cutAtMs = Math.max(tier.cutAtMs, entry.cutAtMs);
        tier.droppedAtMs = Math.max(tier.droppedAtMs, entry.droppedAtMs);
        tier.append(entry.series, entry.points);
      }
    }
  }

  /** Takes note of the time. Nothing expires here, so a clock that is far ahead between two rewrites costs no history. */
  moveTo(nowMs: number): void {
    if (nowMs >= this.#latestMs - CLOCK_TOLERANCE_MS) {
      this.#latestMs = Math.max(this.#latestMs, nowMs);
      return;
    }
    for (const part of [this.events, ...this.#tiers]) part.pullBack(nowMs);
    this.#latestMs = nowMs;
  }

  /** Drops what has expired, and gives the entries from which the rest can be restored. They do not change with the archive. */
  compact(): SnapshotPart[] {
    for (const part of [this.events, ...this.#tiers]) part.dropExpired(this.#latestMs);
    // The longest range comes first, since only what lies before a damaged place in the file can be read.
    const parts = this.#tiers.toReversed().flatMap(({ range, cutAtMs, droppedAtMs, series: all }) =>
      [...all].map(([series, points]): SnapshotPart => ({
        kind: "points",
        rangeMs: range.spanMs,
        cutAtMs,
        droppedAtMs,
        series,
        points: [...points],
      })),
    );
    const { all, droppedAtMs } = this.events;
    return [{ kind: "summary", atMs: this.#latestMs, pid: this.#pid, events: [...all], droppedAtMs }, ...parts];
  }

  #endAll(atMs: number): void {
    this.#latestMs = Math.max(this.#latestMs, atMs);
    for (const tier of this.#tiers) tier.endAll(this.#latestMs);
  }
}
