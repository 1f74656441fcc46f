/** When a job ran. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

/** A stretch of the axis, in shares of the axis's whole width. */
export interface Place {
  readonly left: number;
  readonly width: number;
}

export interface TimelineLayout {
  /** The place of each span, in the order given. Spans that overlap have different lanes. */
  readonly bars: readonly (Place & { readonly lane: number })[];
  /** The stretches that are drawn shorter than they were. */
  readonly folds: readonly (Place & { readonly spanMs: number })[];
  readonly laneCount: number;
  /** The least width of the axis at which a typical bar can be told from the next. */
  readonly minWidthPx: number;
}

/** A stretch in which no job starts or ends is drawn at most as long as this many typical jobs. */
const LONGEST_STRETCH = 4;
const MIN_FOLDED_MS = 2000;
const TYPICAL_BAR_PX = 8;
const MAX_WIDTH_PX = 6000;

/**
 * Lays spans out on an axis that fits them. Long stretches in which nothing starts or ends are folded, so neither an idle
 * night nor one slow job squeezes the others. `spans` must be in order of their start.
 */
export function layOut(spans: readonly Span[]): TimelineLayout {
  const durations = spans.map(({ fromMs, toMs }) => toMs - fromMs).sort((a, b) => a - b);
  const typicalMs = Math.max(1, durations[Math.floor((durations.length - 1) / 2)] ?? 0);
  const foldedMs = LONGEST_STRETCH * typicalMs;
  const times = [...new Set(spans.flatMap(({ fromMs, toMs }) => [fromMs, toMs]))].sort((a, b) => a - b);

  const positions = new Map<number, number>();
  const folded: Span[] = [];
  let length = 0;
  for (const [index, toMs] of times.entries()) {
    const fromMs = times[index - 1] ?? toMs;
    const isFolded = toMs - fromMs > Math.max(foldedMs, MIN_FOLDED_MS);
    if (isFolded) folded.push({ fromMs, toMs });
    length += isFolded ? foldedMs : toMs - fromMs;
    positions.set(toMs, length);
  }
  const shareAt = (atMs: number): number => (positions.get(atMs) ?? 0) / Math.max(1, length);
  const placeOf = ({ fromMs, toMs }: Span): Place => ({
    left: shareAt(fromMs),
    width: shareAt(toMs) - shareAt(fromMs),
  });

  const laneEnds: number[] = [];
  const bars = spans.map((span) => {
    const free = laneEnds.findIndex((endMs) => endMs <= span.fromMs);
    const lane = free === -1 ? laneEnds.length : free;
    laneEnds[lane] = span.toMs;
    return { ...placeOf(span), lane };
  });
  return {
    bars,
    folds: folded.map((span) => ({ ...placeOf(span), spanMs: span.toMs - span.fromMs })),
    laneCount: laneEnds.length,
    minWidthPx: Math.min(MAX_WIDTH_PX, Math.round((TYPICAL_BAR_PX * length) / typicalMs)),
  };
}
