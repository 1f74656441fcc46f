const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const PRECISE = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const WITH_MINUTES = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const WITH_SECONDS = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** "0.25", "12.3", "21.1K". */
export function compact(value: number | null | undefined): string {
  return value === null || value === undefined ? "–" : COMPACT.format(value);
}

/** For a user's own numbers, which may be of any size. */
export function precise(value: number): string {
  if (Number.isSafeInteger(value)) return String(value);
  return Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9 ? value.toExponential(3) : PRECISE.format(value);
}

/** The time of day, after the date unless that is today's. */
export function timeOf(atMs: number): string {
  const date = new Date(atMs);
  const time = WITH_SECONDS.format(date);
  return date.toDateString() === new Date().toDateString() ? time : `${DAY.format(date)} ${time}`;
}

/** The label on an axis whose ticks are `stepMs` apart. */
export function tickTime(atMs: number, stepMs: number): string {
  return (stepMs < 60_000 ? WITH_SECONDS : WITH_MINUTES).format(atMs);
}

/** The steps that the axis of time may take, so that no two ticks have the same label. */
export const TIME_STEPS_MS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400,
].map((seconds) => 1000 * seconds);
const TICK_GAP_PX = 70;

/** A narrow chart has its ticks closer together, since a step that is longer than its span may leave it without any. */
export function leastTickGapPx(spanMs: number, widthPx: number): number {
  const longestStepMs = TIME_STEPS_MS.findLast((stepMs) => stepMs <= spanMs) ?? spanMs;
  return Math.min(TICK_GAP_PX, Math.floor((widthPx * longestStepMs) / spanMs));
}
