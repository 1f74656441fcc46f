import { LONGEST_RANGE, type RuntimeEvent } from "../../contracts/dashboard/activity";

export const MAX_EVENTS = 1000;

/** A day's events. If there are too many, the most frequent sort gives way, so that a flood does not push out a lone crash. */
export class KeptEvents {
  /** The oldest first. */
  all: RuntimeEvent[] = [];
  /** The time of the latest event that was dropped for want of room. */
  droppedAtMs = 0;

  add(events: readonly RuntimeEvent[], nowMs: number): void {
    for (const event of events) this.all.push(event);
    if (this.all.length > MAX_EVENTS) this.dropExpired(nowMs);
    if (this.all.length > MAX_EVENTS) this.#thinOut();
  }

  /** The span excludes `toMs`, so a caller that asks for consecutive spans gets each event once. */
  between(fromMs: number, toMs: number): RuntimeEvent[] {
    return this.all.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);
  }

  /** For a clock that has been set back: no event may lie in the future. */
  pullBack(nowMs: number): void {
    this.all = this.all.map((event) => ({ ...event, atMs: Math.min(event.atMs, nowMs - 1) }));
    this.droppedAtMs = Math.min(this.droppedAtMs, nowMs);
  }

  dropExpired(nowMs: number): void {
    this.all = this.all.filter(({ atMs }) => atMs >= nowMs - LONGEST_RANGE.spanMs);
  }

  /** Drops a tenth more than it has to, so that it need not run for each event. */
  #thinOut(): void {
    const seen = new Map<string, number>();
    const ranked = this.all.toReversed().map((event) => {
      const laterOfItsSort = seen.get(sortOf(event)) ?? 0;
      seen.set(sortOf(event), laterOfItsSort + 1);
      return { event, laterOfItsSort };
    });
    ranked.sort((a, b) => a.laterOfItsSort - b.laterOfItsSort);
    const dropped = new Set(ranked.slice(0.9 * MAX_EVENTS).map(({ event }) => event));
    for (const { atMs } of dropped) this.droppedAtMs = Math.max(this.droppedAtMs, atMs);
    this.all = this.all.filter((event) => !dropped.has(event));
  }
}

/** All routine events are of one sort, and so are the faults of one thing. A deployment's replicas count as one thing. */
function sortOf({ kind, row = "" }: RuntimeEvent): string {
  if (kind === "scaling" || kind === "update") return "routine";
  return row.startsWith("replica/") ? row.slice(0, row.lastIndexOf("#")) : row;
}
