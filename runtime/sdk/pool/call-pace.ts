import type { Turns } from "../../base/turn-taker";
import type { Call } from "../../rpc/call";
import { Frame } from "../../rpc/frames";

export interface CallPace {
  /** The call shares its worker with up to `inFlight` calls that have the same object here. */
  readonly sharing: NonNullable<Call["sharing"]>;
  /** Whether the worker may run other calls while this call's code goes on, as it does after a cancellation. */
  readonly overlaps: boolean;
  /** If set, the worker asks before it starts the call. */
  readonly turns: Turns | undefined;
}

/** The outgoing hook for a pool's call that is not sent ahead. `worker/pool/taking-turns.ts` is the worker's side. */
export function paceCall(call: Call, { sharing, overlaps, turns }: CallPace): void {
  call.sharing = sharing;
  call.addHeaders({ overlaps, awaitsTurn: turns !== undefined });
  if (!turns) return;
  const start = (holdMs: number): void => {
    call.startTimeout?.();
    call.signal(Frame.turn, holdMs);
  };
  call.listener = {
    onNote(note) {
      if (call.isSettled) return;
      if (note === "ready") turns.untilTurn(start);
      else turns.release();
    },
    onBack: () => turns.end(),
  };
  call.whenSettled(() => turns.end());
}
