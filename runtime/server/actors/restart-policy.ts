/** A run that lasts this long ends a streak of crashes. */
export const STABLE_MS = 2000;

/** Something that dies this often in a row before it is even up is reported, however many restarts it has left. */
const MAX_FAILED_STARTS = 8;

/** The wait before the next try, after `streak` failures in a row: none for the first two, then doubling up to 5 s. */
export function backoffMs(streak: number): number {
  return streak <= 2 ? 0 : Math.min(5000, 100 * 2 ** (streak - 3));
}

export function mayRestart(maxRestarts: number, restarts: number, failedStarts: number): boolean {
  return (maxRestarts < 0 || restarts < maxRestarts) && failedStarts < MAX_FAILED_STARTS;
}
