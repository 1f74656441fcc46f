import type { Clock, Timer } from "../../base/clock";
import type { HostReport } from "../../contracts/worker";
import { cutShort, leftUnsaved } from "./trouble";

// A hand-over is the orderly stop of one run of an actor, to make way for the next.

export type HandOverReason = "reloaded" | "reset" | "restarted";

/** How long an actor gets to finish its calls when it is replaced, or has asked to exit. */
export const HAND_OVER_MS = 20_000;
/** A restart is for an actor that is stuck, so it has less patience. */
const RESTART_HAND_OVER_MS = 5000;
/** How long the status warns of a hand-over. The log keeps what happened. */
const WARNING_MS = 10 * 60_000;

export function handOverLimitMs(why: HandOverReason): number {
  return why === "restarted" ? RESTART_HAND_OVER_MS : HAND_OVER_MS;
}

/** Says for a while what an actor's latest hand-over has lost. */
export class HandOverWarning {
  /** Empty if there is nothing to attend to. */
  text = "";
  #expiry: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  /** `report` is the last one of the run that has ended. */
  record(why: HandOverReason, isCutShort: boolean, report: HostReport): void {
    const loss = lossOf(why, isCutShort, report);
    if (!loss) return;
    this.#expiry?.cancel();
    this.#expiry = this.clock.after(WARNING_MS, () => this.clear());
    this.text = `When it was ${why}, it ${loss}`;
    this.onChange();
  }

  clear(): void {
    this.#expiry?.cancel();
    this.text = "";
    this.onChange();
  }
}

/** It is no loss when a restart ends a run that is stuck, or when a reset leaves changes unsaved: that is what they are for. */
function lossOf(why: HandOverReason, isCutShort: boolean, report: HostReport): string {
  if (isCutShort) return why === "restarted" ? "" : cutShort(HAND_OVER_MS, report);
  return why === "reset" ? "" : leftUnsaved(report);
}
