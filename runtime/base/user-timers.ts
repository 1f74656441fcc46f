/**
 * The timer functions that the user's code sees just now, which a test runner may have faked. In the bundles that run
 * inside a runner, the bare names always mean Node's own; see scripts/real-timers.mjs.
 */
export function userTimers(): Pick<typeof globalThis, "setTimeout" | "clearTimeout"> {
  return { setTimeout: globalThis.setTimeout, clearTimeout: globalThis.clearTimeout };
}
