import { afterRunning, systemClock } from "../../base/clock";
import { unlessAborted } from "../../base/unless-aborted";
import type { IncomingCall } from "../../rpc/incoming-call";

export function isPaced({ headers }: IncomingCall): boolean {
  return headers?.awaitsTurn === true || headers?.overlaps === true;
}

/**
 * Runs a call that waits for its turn, or that overlaps others, or both. An overlapping call is given up as soon as it
 * is aborted, though its code may go on. The caller would otherwise end this worker, and the other calls with it.
 */
export async function runPaced<T>(call: IncomingCall, start: () => T | Promise<T>): Promise<T> {
  const holdMs = call.headers?.awaitsTurn ? await untilTurn(call) : 0;
  const hold = holdMs > 0 ? afterRunning(systemClock, holdMs, () => call.note("underWay")) : undefined;
  try {
    const result = Promise.resolve(start());
    return await (call.headers?.overlaps ? unlessAborted(result, call.signal) : result);
  } finally {
    hold?.cancel();
  }
}

function untilTurn(call: IncomingCall): Promise<number> {
  const turn = new Promise<number>((resolve) => {
    call.onTurn = resolve;
  });
  call.note("ready");
  return unlessAborted(turn, call.signal);
}
